"""What a report says, read from its file."""

import base64
import gzip
import html
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ultracat
from support import Script, cli, cli_json, number_in, simulated, solver, sums, write_benchmark, write_table
from ultracat import Reply, RequestError, UserError
from ultracat.analysis.runs import load_run
from ultracat.data.records import EpisodeEnd, Outcome
from ultracat.report import charts, samples, svg
from ultracat.report.bank_view import bank_section
from ultracat.report.checkpoints import Checkpoint, step_of
from ultracat.report.item_texts import texts_of
from ultracat.report.parts import span
from ultracat.report.write import write_report
from ultracat.store.bank_file import read_bank


@pytest.fixture(autouse=True)
def one_layout(monkeypatch):
    """Drawing is most of these tests' time, and the browser tests see both layouts."""
    monkeypatch.setattr(svg, "LAYOUTS", svg.LAYOUTS[:1])


def knowing(tenths):
    return Script(solver(lambda number: number % 10 < tenths))


def run(name, script, benchmark, **settings):
    return script.run(benchmark, **{"model": f"scripted:{name}", "out": name, "cache": False, **settings})


def page_of(*folders, **settings):
    return write_report(*folders, **settings).read_text("utf-8")


def tables(page, title):
    found = []
    for table in re.findall(rf"<h3>{title}</h3>.*?</table>", page, re.DOTALL):
        rows = re.findall(r"<tr>(.*?)</tr>", table, re.DOTALL)
        headings, *body = ([html.unescape(cell) for cell in re.findall(r"<t[hd][^>]*>([^<]*)", row)] for row in rows)
        found.append([dict(zip(headings, row, strict=True)) for row in body])
    return found


def blocks(page):
    return [json.loads(gzip.decompress(base64.b64decode(one))) for one in re.findall(r'"block-\d+">([^<]*)', page)]


def test_ties_cost_and_checkpoints():
    benchmark = sums()
    priced = Script(lambda prompt: Reply(solver()(prompt), prompt_tokens=5000, completion_tokens=1000))
    run("m-step300", priced, benchmark)
    run("m-step200", Script(solver(lambda number: number % 10 < 7 and number > 0)), benchmark)
    run("m-step100", knowing(2), benchmark)
    printed = cli_json("report", "m-step100", "m-step200", "m-step300", "-o", "a/r.html", "--price", "m-step300=2,10")
    page = Path(printed["report"]).read_text("utf-8")
    [board], [pairs] = tables(page, "Leaderboard"), tables(page, "Differences")
    assert [(row["Rank"], row["Score, %"], row["Cost"]) for row in board] == [
        ("1 (tie)", "70.0", "4.00"),
        ("1 (tie)", "69.5", ""),
        ("3", "20.0", ""),
    ]
    assert [pairs[1][name] for name in ("A", "B", "Verdict", "B less A", "A wins", "B wins")] == [
        *("m-step100", "m-step300", "B is better", "50.0", "0", "100")
    ]
    assert "m-step300 has the best score, 70.0%, but is tied with m-step200." in page
    assert "Score over checkpoints" in page


def test_other_protocols_and_other_data_never_share_a_ranking():
    benchmark = sums(20)
    run("plain", knowing(7), benchmark)
    run("short", knowing(1), benchmark, max_tokens=9)
    run("more", knowing(1), sums(30))
    page = page_of("plain", "short", "more", "./plain")
    assert [[row["Model"] for row in board] for board in tables(page, "Leaderboard")] == [
        ["plain"],
        ["short"],
        ["more"],
    ]
    assert page.count("Ranked apart") == 2
    assert not tables(page, "Differences")


def test_suites_failures_and_corpus_metrics():
    def flaky(prompt):
        if number_in(prompt) == 3:
            raise RequestError("no reply")
        return solver()(prompt)

    both = sums(20), sums(30, "more")
    for name, script in (("a", Script(flaky)), ("b", knowing(1))):
        script.run(*both, model=f"scripted:{name}", out=name, suite=True, cache=False)
    run("c", knowing(5), sums(20, "words", {"metrics": "chrf"}))
    page = page_of("a", "b", "c")
    assert re.findall("<h2>(.*?)</h2>", page) == ["average", "sums:plain", "more:plain", "words:plain", "Samples"]
    assert [row["Model"] for row in tables(page, "Leaderboard")[0]] == ["a (incomplete)", "b"]
    assert len(tables(page, "Differences")[0]) == 1
    assert blocks(page)[0][-1][-1] == {"Error": "no reply"}
    assert "computed over all items together" in page


def test_a_metric_that_is_no_share_is_ranked_only_if_its_direction_is_known():
    likelihood = {"mode": "likelihood", "postprocessors": [], "metrics": "perplexity"}
    likelihood["fields"] = {"choices": "[answer]", "correct": "0"}
    rows = [{"question": f"Question {number}", "answer": "word"} for number in range(20)]
    benchmark = write_benchmark(rows, protocol=likelihood)
    for name, logprob in (("sure", -1.0), ("unsure", -3.0)):
        run(name, Script(lambda _, logprob=logprob: Reply(logprobs=(logprob,), greedy=(True,))), benchmark)
    page = page_of("unsure", "sure")
    assert "sure leads with 2.718" in page and "Lower is better" in page
    assert [(row["Rank"], row["Model"]) for row in tables(page, "Leaderboard")[0]] == [("1", "sure"), ("2", "unsure")]
    for file in Path().glob("*/results.json"):
        file.write_text(file.read_text().replace('"lower_is_better": true', '"lower_is_better": false'))
    page = page_of("sure", "unsure")
    assert "perplexity runs from 2.718 (sure) to 20.086 (unsure)" in page
    assert "Rank" not in tables(page, "Leaderboard")[0][0]
    assert "is better" not in page


@pytest.mark.parametrize("selector", ["targeted", "sampled", "fisher", "stratified"])
def test_each_point_of_a_trace_is_what_a_shorter_run_reports(selector):
    benchmark, chosen = sums(60), {"selector": selector}
    if selector != "stratified":
        table = write_table("table.csv", simulated(60, 60)[0])
        ultracat.calibrate(table, out="my.bank", benchmark=f"{benchmark}:plain", irt="2pl", held_out=False)
        chosen["bank"] = "my.bank"
    results = {length: run(f"n{length}", knowing(6), benchmark, max_items=length, **chosen) for length in (7, 25)}
    trace = load_run("n25").benchmarks["sums:plain"].selection.curve
    for length, own in results.items():
        [result] = own.results
        point = [values[trace.lengths.index(length)] for values in (trace.score, trace.low, trace.high)]
        assert point == pytest.approx([result.score, result.low, result.high], abs=1e-6)


def test_adaptive_runs_beside_the_full_score_and_without_their_data():
    benchmark = sums(100)
    run("short", knowing(6), benchmark, max_items=20, model="scripted:same")
    run("full", knowing(6), benchmark, model="scripted:same")
    run("other", knowing(3), benchmark, max_items=40, selector="random")
    page = page_of("short", "full", "other")
    full_scores = {row["Model"]: row["Full score, %"] for row in tables(page, "Estimates")[0]}
    assert "same (full) " in re.search('class="lead">(.*?)<', page)[1]
    assert "same (short)" not in re.search('class="lead">(.*?)<', page)[1]
    assert full_scores == {"same (short)": "60.0", "other": ""}
    a, b = (set(load_run(name).benchmarks["sums:plain"].ids) for name in ("short", "other"))
    assert f">{len(a & b) / len(a | b):.2f}</text>" in page.partition("Overlap of the tests")[2]
    assert "The estimate, item by item" in page
    Path("sums.jsonl").unlink()
    page = page_of("short")
    assert "The estimate, item by item" in page
    assert "Simulated: steady" in page
    Path("short/selection.json").unlink()
    page = page_of("short")
    assert "same is not drawn item by item" in page
    assert "The estimate, item by item" not in page


def test_shots_are_stored_once_and_samples_can_be_left_out(monkeypatch):
    rows = [{"question": f"What is {number} + 1000?", "answer": number + 1000} for number in range(30)]
    benchmark = write_benchmark(rows, protocol={"shots": 3})
    for name in "ab":
        run(name, knowing(5), benchmark)
    *_, texts, _ = blocks(page_of("a", "b"))
    assert len(texts["prompts"]) == 30
    assert len(texts["pieces"]) == 30 + 4
    assert {number_in(texts["pieces"][at]) for at in texts["questions"]} == set(range(30))
    before = blocks(page_of("a"))
    items = Path("a/items.jsonl")
    items.write_text("".join(json.dumps(row, sort_keys=True) + "\n" for row in list(ultracat.read_jsonl(items))))
    assert blocks(page_of("a")) == before
    monkeypatch.setattr(samples, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="--no-samples"):
        write_report("a")
    assert not blocks(page_of("a", samples=False))


def test_mistakes_are_named_and_overwrite_nothing():
    run("a", knowing(5), sums(10))
    before = Path("a/results.json").read_bytes()
    for given_settings, message in [
        ({"out": "a/results.json"}, "ends in .html"),
        ({"out": "a/results.json/r.html"}, "cannot write"),
        ({"prices": {"b": (1, 2)}}, "unknown model 'b'"),
        ({"prices": {"a": (-1, 2)}}, "prices.a"),
        ({"audits": "a/results.json"}, "not written by `ultracat audit --out`"),
        ({"audits": ["none.json"]}, "cannot read none.json"),
        ({"bank": "a/run.json"}, "not a bank"),
    ]:
        with pytest.raises(UserError, match=message):
            write_report("a", **given_settings)
    assert "MODEL=IN,OUT" in cli("report", "a", "--price", "2,10", status=2, in_process=True).stderr
    assert Path("a/results.json").read_bytes() == before
    assert not Path("report.html").exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("out/checkpoint-500", ("out", 500)),
        ("pythia-70m@step143000", ("pythia-70m", 143000)),
        ("OLMo-7B@step1000-tokens4B", ("OLMo-7B", 1000)),
        ("tiny-step-50K-chat", ("tiny-chat", 50000)),
        ("run/global_step20", ("run/global", 20)),
        ("mine-epoch-0.5", ("mine", 0.5, "Epoch")),
        ("mine-step-1.5k", ("mine", 1500)),
        ("mine/epoch=1-step=500.ckpt", ("mine.ckpt", 500)),
        ("mine-2000", ("mine", 2000)),
        *((name, None) for name in ("llama-2-7b", "gpt-4-0613", "gpt-4", "claude-3-20240620", "jupiter-7")),
    ],
)
def test_steps(name, expected):
    assert step_of(name) == (expected and Checkpoint(*expected))


@given(st.floats(0, 1), st.floats(1e-6, 1))
def test_a_shown_interval_holds_the_true_one(low, width):
    shown = [float(end) / 100 for end in span(low, low + width).split(" to ")]
    assert low - 0.001001 < shown[0] <= low + 1e-9
    assert shown[1] >= low + width - 1e-9


@settings(max_examples=12)
@given(
    st.lists(
        st.sampled_from(["$", "\\frac", "<", "&", "\x00", "\n", "_", "中", '"', "]]>", "\ud800", "-->"]), max_size=9
    )
)
def test_any_name_makes_a_well_formed_chart(pieces):
    name = "".join(pieces) + "x"
    chart = charts.lines({"y": [charts.Series(name, np.arange(2.0), np.arange(2.0))]}, "n")
    texts = ElementTree.fromstring(f"<all>{chart}</all>").itertext()
    assert re.sub("[\x00\n\ud800 ]", "", name) in "".join("".join(texts).split())


def test_results_are_tables_in_notebooks():
    finished = run("a", knowing(7), sums(10), model="scripted:<img src=x>")
    table = ElementTree.fromstring(finished._repr_html_())
    assert table.find(".//caption").text == "scripted:<img src=x>"
    assert [cell.text for cell in table.iter("td")][:4] == ["sums:plain", "exact_match", "70.00%", "exact"]
    assert "<td>70.00%</td>" in finished.results[0]._repr_html_()
    assert "<td>random</td><td>5</td>" in ultracat.simulate("a", max_items=5)._repr_html_()


def test_the_verdict_is_that_of_compare_over_all_benchmarks():
    both = sums(40), sums(40, "more")
    for name, known in (("worse", 20), ("better", 26)):
        Script(solver(lambda number, known=known: number < known)).run(*both, model=f"scripted:{name}", out=name)
    assert ultracat.compare("worse", "better", benchmark="sums").pairs[0].better == "scripted:better"
    pair = ultracat.compare("worse", "better").pairs[0]
    page = page_of("worse", "better", samples=False)
    [row] = tables(page, "Differences")[0]
    assert pair.better is None
    assert [row[name] for name in ("A", "Verdict", "B less A", "p", "B wins")] == [
        *("worse", "Tie", "15.0", f"{pair.p:.3f}", "6")
    ]
    assert "clearly ahead" not in page
    assert tables(page, "Models by benchmarks")[0][1] == {
        "Model": "better",
        "sums:plain": "65.00",
        "more:plain": "65.00",
    }


@pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")
def test_a_difference_names_the_steps_and_is_marked_where_items_failed():
    def flaky(prompt):
        if number_in(prompt) == 3:
            raise RequestError("no reply")
        return "0"

    benchmark = sums(20)
    run("old", knowing(10), benchmark, model="scripted:m", step=100)
    run("new", Script(flaky), benchmark, model="scripted:m", step=200)
    run("other", knowing(10), benchmark, model="scripted:m")
    row = tables(page_of("old", "new", "other", samples=False), "Differences")[0][0]
    assert (row["A"], row["B"], row["Verdict"]) == ("m (step 100)", "m (step 200)", "A is better (INCOMPLETE)")
    assert float(row["B less A"]) < 0
    assert ultracat.compare("old", "other").models == ["scripted:m (step 100)", "scripted:m (other)"]


def test_files_of_one_name_are_not_one_model():
    benchmark = sums(40)
    for name, count, right in (("loser", 40, 4), ("winner", 30, 30)):
        Path(name).mkdir()
        rows = [{"id": str(n), "output": str(n + 1000 * (n < right))} for n in range(count)]
        Path(name, "outputs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        cli("score", benchmark, f"{name}/outputs.jsonl", "--out", f"runs/{name}", in_process=True)
    assert re.search('class="lead">(.*?)<', page_of("runs"))[1].startswith("outputs.jsonl (winner) leads")


def test_every_checkpoint_is_drawn_at_its_step_or_named(monkeypatch):
    drawn, benchmark = [], sums(10)
    monkeypatch.setattr(charts, "lines", lambda panels, *_, **__: drawn.extend(*panels.values()))
    steps = {"mine-250": None, "mine-step-1.5k": None, "mine-epoch=1-step=500": None, "mine-best": 700}
    steps |= {"mine-final": None, "mine-epoch-0.5": None, "rival": None}
    for name, step in steps.items():
        run(name, knowing(5), benchmark, step=step)
    page = page_of(*steps, samples=False)
    assert [(line.name, line.x) for line in drawn] == [("mine", [250, 500, 700, 1500])]
    assert "Not drawn over checkpoints: mine-final and mine-epoch-0.5." in page


def test_a_completed_folder_keeps_its_adaptive_test_though_items_failed():
    benchmark = sums(60)
    [short] = run("a", knowing(6), benchmark, max_items=20).results
    failing = [number for number in range(60) if str(number) not in load_run("a").benchmarks["sums:plain"].ids][:2]

    def flaky(prompt):
        if number_in(prompt) in failing:
            raise RequestError("no reply")
        return solver(lambda number: number % 10 < 6)(prompt)

    [full] = run("a", Script(flaky), benchmark).results
    page = page_of("a", samples=False)
    [[row]] = tables(page, "Estimates")
    assert (row["Items"], row["Estimate, %"]) == ("20/60", f"{100 * short.score:.1f}")
    assert row["Full score, %"] == f"{100 * full.score:.1f}"
    assert "Score on all items" in page
    assert "leaves out 2 failed items" in page


def test_labels_keep_what_tells_names_apart():
    for padding in (20, 200):
        names = [f"{'a' * padding}-{size}-{'z' * padding}" for size in ("70B", "405B")]
        assert [one.replace("\n", "") for one in svg.labels(names)] == names


def test_a_bank_gives_no_difficulty_to_a_flat_item_and_uses_the_benchmarks_ids(monkeypatch):
    for name in ("lines", "histograms"):
        monkeypatch.setattr(charts, name, lambda *_: "")
    responses = simulated(300, 20)[0]
    responses[:, 3] = responses.mean(axis=1) < 0.3
    ultracat.calibrate(write_table("table.csv", responses), out="my.bank", irt="2pl", held_out=False)
    rows = bank_section("", read_bank(Path("my.bank")), {row: f"id{row}" for row in range(20)}, {}).parts[-1].rows
    assert [row[:3] for row in rows if row[1] == "id3"] == [["Least discriminating", "id3", ""]]


def test_an_unfinished_folder_and_a_stray_file_are_left_out_with_a_note():
    for name in "ab":
        run(name, knowing(5), sums(10), out=f"runs/{name}")
    Path("runs/b/results.json").unlink()
    Path("runs/notes.txt").touch()
    said = cli("report", *Path("runs").iterdir(), in_process=True).stderr
    for text in (said, Path("report.html").read_text("utf-8")):
        assert "runs/b has no result" in text
        assert "runs/notes.txt is no run folder" in text
    for paths, message in ((["runs/b"], "has no result"), (["runs/a", "runs/typo"], "no run folder")):
        with pytest.raises(UserError, match=message):
            write_report(*paths)


def test_long_samples_are_shortened_in_the_middle(monkeypatch):
    monkeypatch.setattr(samples, "RESULT_CHARACTERS", 20_000)
    run(
        "a",
        Script(lambda prompt: "Well" + " and" * 9000 + solver()(prompt)),
        sums(5, protocol={"samples": 4, "temperature": 1}),
    )
    rows = blocks(page_of("a"))[0]
    assert len(json.dumps(rows)) < 25_000
    assert re.fullmatch(r"Well and.*characters are left out.*It is 1000\..*", rows[0][-1]["Sample 4"], re.DOTALL)


def test_an_item_shows_why_it_got_its_score():
    likely = Outcome(scores={"acc_norm": 0}, options=(" no", " certainly"), logprobs=(-2.0, -4.5), answer="B")
    assert texts_of(likely)["Output"].splitlines()[1:] == [
        "A\t-2.000 (-1.000 per character)\tno",
        "B\t-4.500 (-0.500 per character)\tcertainly",
        "acc_norm chose B, because it is the likeliest per character.",
    ]
    call = {"type": "tool_call", "id": "1", "name": "add", "arguments": "{}"}
    result = {"type": "tool_result", "call_id": "1", "text": "3"}
    episode = Outcome(
        scores={"rubric": 0},
        output="Done",
        reasoning="Hm",
        turns=[[{"role": "assistant", "content": [call]}, {"role": "tool", "content": [result]}]],
        episodes=[EpisodeEnd("3")],
        notes={"rubric": [{"criteria": [{"criterion": "Polite", "points": 2, "met": False, "reasoning": "Curt."}]}]},
    )
    assert texts_of(episode) == {
        "Output": "Done\n[final state of the environment: 3]",
        "Turns": "[assistant]\n\n[call add({})]\n\n[tool]\n\n3",
        "Reasoning": "Hm",
        "Note of rubric": "Not met (+2): Polite\n    Curt.",
    }


def test_names_given_to_score_stay_whole_and_may_hold_a_step():
    benchmark = sums(2)
    Path("outputs.jsonl").write_text('{"id": "0", "output": "1000"}\n{"id": "1", "output": "0"}\n')
    for step in (1, 2):
        ultracat.score(benchmark, "outputs.jsonl", name=f"step{step}:8b", out=f"runs/{'ab'[step - 1]}")
    page = page_of("runs", samples=False)
    assert [row["Model"] for row in tables(page, "Leaderboard")[0]] == ["step1:8b", "step2:8b"]
    assert "Score over checkpoints" in page
