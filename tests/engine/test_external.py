"""Scores from another harness: a command, or ask and tell."""

import asyncio
import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import ultracat
from support import COMMAND, Script, cli, rows_of
from ultracat import UserError

pytestmark = pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")

# It resolves the tasks whose ids have an even length, and notes each call.
AGENT = r"""echo call >> calls; while read id; do echo "$id" >> asked
echo "{\"id\": \"$id\", \"score\": $((1 - ${#id} % 2))}"; done"""


def run(command, benchmark="terminal_bench2", **settings):
    return ultracat.run(benchmark, command=command, progress=False, **{"out": "out", **settings})


def printing(*lines):
    """A command that prints these lines for a benchmark of the ids a, b and c, and reads nothing."""
    Path("abc.csv").write_text("id,question,answer\na,One?,x\nb,Two?,y\nc,Three?,z\n")
    Path("lines").write_text("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines))
    return "cat lines"


def scores():
    return {item: row["score"] for item, row in rows_of("out").items()}


def test_a_command_runs_once_for_each_round_and_a_finished_folder_asks_nothing():
    first = run(AGENT, "swebench_verified", max_items=24)
    rows = rows_of("out")
    assert scores() == {item: 1 - len(item) % 2 for item in Path("asked").read_text().split()}
    assert (first.complete, len(rows), first.saved_items, first.results[0].details["method"]) == (
        True,
        24,
        476,
        "guided",
    )
    assert run(AGENT, "swebench_verified", max_items=24).results == first.results
    assert len(Path("calls").read_text().split()) == len({row["round"] for row in rows.values()}) > 1


def test_a_full_run_is_exact_only_if_the_agent_is_deterministic():
    lucky, sure = run(AGENT).results[0], run(AGENT, out="sure", deterministic=True).results[0]
    assert sure.low == sure.high == pytest.approx(np.mean(list(scores().values())))
    assert lucky.low + 0.05 < sure.score == lucky.score < lucky.high - 0.05


def test_other_output_is_passed_on_and_is_no_score(capfd):
    others = ["Pulling images", "[1, 2]", {"id": "a", "status": "started"}, '{"id": "a", "sco']
    given = [{"id": "a", "score": True}, {"id": "a", "score": 1}, '50%\r{"id": "b", "score": false}']
    command = printing(*others, *given, {"id": "d", "score": 1}, {"id": "c", "score": 0.5, "cost": 2})
    result = run(f"echo $ULTRACAT_BENCHMARK warns >&2; {command}", "abc.csv")
    assert result.complete and scores() == {"a": 1, "b": 0, "c": 0.5}
    assert any("'d', which is no id" in note for note in result.notes)
    printed = capfd.readouterr()
    assert not printed.out and "Pulling images" in printed.err and "abc warns" in printed.err


@pytest.mark.parametrize("given", [[], [None], ["1"], [1.5], [-1], [float("nan")], [10**400], [[1]], [0, 1], [1, 0, 1]])
def test_a_faulty_score_is_an_error_and_is_asked_again(given):
    good = [{"id": "a", "score": 1}, {"id": "c", "score": 1}]
    [result] = run(printing(*({"id": "b", "score": one} for one in given), *good), "abc.csv").results
    assert (result.score, result.errors, result.complete, scores()) == (
        1 if given else None,
        1,
        False,
        {"a": 1, "c": 1},
    )
    assert run(printing({"id": "a", "score": 0}, {"id": "b", "score": 0}), "abc.csv").complete
    assert scores() == {"a": 1, "b": 0, "c": 1}


def test_the_messages_speak_of_a_harness():
    def said(*lines, out):
        done = cli("run", "abc.csv", "--command", printing(*lines), "--out", out, status=1, in_process=True)
        return " ".join((done.stdout + done.stderr).split())

    only_solved = said({"id": "a", "score": 1}, {"id": "b", "score": 1}, {"id": "b", "score": 0}, out="some")
    assert 'an unsolved task must be printed too, as {"id": "ID", "score": 0}' in only_solved
    assert "avg@" not in only_solved and "seeds" not in only_solved
    assert 'a line on stdout: {"id": "ID", "score": 1}' in said({"instance_id": "a", "resolved": True}, out="none")
    with pytest.raises(UserError, match=r"^--command is only for `run`, and has no preview"):
        ultracat.preview("abc.csv", command="true")


def test_a_crash_keeps_its_scores_and_the_run_resumes_to_the_same_result():
    command = f"head -n $(cat most) | ({AGENT}); test $(cat most) = 99"
    Path("most").write_text("3")
    crashed = run(command, max_items=20)
    assert not crashed.complete and len(scores()) == 3 and Path("calls").read_text() == "call\n"
    assert any("status 1" in note for note in crashed.notes)
    Path("most").write_text("99")
    resumed = run(command, max_items=20)
    assert len(Path("asked").read_text().split()) == 20
    assert resumed.results == run(command, max_items=20, out="whole").results


def test_an_item_that_always_fails_does_not_bar_the_later_rounds():
    command = f"cat > ids; test -e bad || head -n 1 ids > bad; grep -vxFf bad ids | ({AGENT}); ! grep -qxFf bad ids"
    assert run(command, max_items=20).results[0].items < 19
    assert run(command, max_items=20).results[0].items == 19


def test_a_changed_command_is_refused_but_a_changed_key_is_not():
    def command(key, size):
        return f"MY_TOKEN=x API_KEY={key} true --api-key {key}2 --size {size}; {AGENT}"

    run(command("first-secret", 7), limit=2)
    assert run(command("other-secret", 7), limit=3).resumed == 2
    with pytest.raises(UserError, match="another command"):
        run(command("other-secret", 70), limit=3)
    assert run(command("other-secret", 70), limit=4, trust_model_name=True).resumed == 3


def test_keys_reach_neither_the_folder_nor_the_advice():
    command = "true --api-key hunter2hunter -k unnamed-key; " + printing({"id": "a", "score": "hunter2hunter"})
    done = cli("run", "abc.csv", "--command", command, "--out", "out", status=1, in_process=True)
    stored = "".join(path.read_text() for path in Path("out").iterdir())
    assert "To go on" in done.stderr and "hunter2hunter" not in stored + done.stderr and "unnamed-key" not in stored


def test_ctrl_c_stops_the_whole_group_and_keeps_what_was_paid_for():
    worker = "sh -c 'echo $$ > worker; exec sleep 60' > /dev/null &"
    arguments = ["run", "terminal_bench2", "--command", f"head -n 2 | ({AGENT}); {worker} sleep 60", "--out", "out"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (Path("worker").exists() and len(scores()) == 2):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        # The worker shares this pipe, which therefore ends only once the worker is dead.
        said = process.communicate(timeout=40)[1]
    assert process.returncode == 130 and "To go on" in said and len(scores()) == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"budget": 5}, "no budget"), ({"shots": 3}, "no effect"), ({"model": ["a", "b"]}, "one model")],
)
def test_settings_that_a_command_cannot_follow_are_refused(settings, cause):
    with pytest.raises(UserError, match=cause):
        run(AGENT, **settings)


@pytest.mark.parametrize("name", ["swebench_verified", "terminal_bench2", "demo:command"])
def test_a_plain_model_is_told_to_bring_a_command(name):
    with pytest.raises(UserError, match="--command"):
        Script(lambda _: "A").run(name)


def test_ask_and_tell_resumes_and_equals_a_command():
    settings = {"max_items": 20, "out": "told"}

    async def first_part():
        # A notebook has an event loop running.
        with ultracat.AskTell("terminal_bench2", **settings) as test:
            first, *rest = test.ask()
            for item, score in ((first, 2), (first, "1"), ("unknown", 1)):
                with pytest.raises(UserError):
                    test.tell(item, score)
            test.tell(first, np.bool_(len(first) % 2 == 0))
            with pytest.raises(UserError, match="not ended"):
                test.result()
            return rest

    rest = asyncio.run(first_part())
    with ultracat.AskTell("terminal_bench2", **settings) as test:
        assert test.ask() == rest
        while ids := test.ask():
            for item in reversed(ids):
                test.tell(item, len(item) % 2 == 0)
    assert test.result().results == run(AGENT, max_items=20).results


def test_none_is_told_for_an_item_that_could_not_be_run():
    with ultracat.AskTell("demo", limit=3) as test:
        for item, score in zip(test.ask(), (1, None, 1), strict=True):
            test.tell(item, score)
    [result] = test.result().results
    assert (result.score, result.items, result.errors, result.complete) == (1, 2, 1, False)


@pytest.mark.parametrize(("settings", "ending"), [({}, ""), ({"max_items": 32}, ""), ({}, "; exit 1")])
def test_a_script_that_prints_only_its_successes_gets_no_score(settings, ending):
    whole = run(AGENT, out="whole", deterministic=True).results[0].score
    [result] = run(f"({AGENT}) | grep ': 1}}'{ending}", deterministic=True, **settings).results
    assert (result.score, result.stderr, result.complete) == (None, None, False)
    assert 0.2 < result.low <= whole < 0.8 < result.high


def test_a_task_that_the_script_says_it_could_not_run_leaves_a_score():
    lines = [{"id": "a", "score": 1}, {"id": "b", "score": 0}, {"id": "c", "score": None}]
    assert run(printing(*lines), "abc.csv").results[0].score == 0.5
