"""Metrics such as perplexity, which are no percentage and are better when lower."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from support import Script
from ultracat import Reply, UserError
from ultracat.analysis.compare import compare
from ultracat.exchange.import_logs import import_logs

pytestmark = pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")


def imported(name, metric, values, score):
    """Imports the log that lm-eval would write for these values."""
    Path(name).mkdir()
    rows = (
        {
            "doc_id": at,
            "doc": {"q": at},
            "target": "x",
            "arguments": [["q", {}]],
            "resps": [["x"]],
            "filtered_resps": ["x"],
        }
        | {"filter": "none", "metrics": [metric], metric: value, "doc_hash": f"{at:x}"}
        for at, value in enumerate(values)
    )
    Path(name, "samples_quiz_2026-01-01T00-00-00.000000.jsonl").write_text("\n".join(map(json.dumps, rows)))
    results = {
        "results": {"quiz": {f"{metric},none": score}},
        "higher_is_better": {"quiz": {metric: False}},
        "config": {"model": name},
    }
    Path(name, "results_2026-01-01T00-00-00.000000.json").write_text(json.dumps(results))
    import_logs(name, out=f"{name}-run")
    return f"{name}-run"


def test_an_imported_error_rate_is_never_taken_for_an_accuracy():
    good, bad = (imported(name, "wer", [1] * n + [0] * (60 - n), n / 60) for name, n in (("good", 6), ("bad", 40)))
    assert compare(good, bad).pairs[0].better.endswith("good")
    with pytest.raises(UserError, match="does not fit wer"):
        compare(good, bad, require_no_worse=1)


def test_with_an_item_in_each_part_a_mean_loss_gets_the_paired_t_test():
    draw = np.random.default_rng(0)
    first = draw.uniform(2, 9, 40)
    second = first - draw.normal(0.1, 0.1, 40)
    a, b = (imported(name, "loss", one.tolist(), one.mean()) for name, one in (("a", first), ("b", second)))
    [pair], expected = compare(a, b).pairs, stats.ttest_rel(second, first)
    assert (pair.method, pair.p) == ("paired", pytest.approx(expected.pvalue))
    assert (pair.low, pair.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_a_small_steady_gain_in_perplexity_is_found_and_ranked_first():
    Path("texts.jsonl").write_text("".join(json.dumps({"text": f"text {n}"}) + "\n" for n in range(40)))
    protocol = {"mode": "likelihood", "template": "question_answer", "metrics": "perplexity"}
    fields = {"text": "text", "choices": "[text, 'other']", "correct": "0"}
    benchmark = {"source": {"name": "table", "path": "texts.jsonl"}, "fields": fields, "protocols": {"p": protocol}}
    Path("texts.yaml").write_text(json.dumps(benchmark))

    def run(name, gain, **settings):
        def answer(request):
            number = int(request.options[0].split()[-1])
            return Reply(logprobs=(gain * (1 + math.sin(number)) - 1 - number % 7, -9.0))

        Script(answer).run("texts.yaml", model=f"scripted:{name}", out=name, **settings)

    run("old", 0), run("new", 0.02), run("part", 0.02, limit=30)
    comparison = compare("old", "new")
    assert (comparison.pairs[0].method, comparison.pairs[0].better) == ("paired", "scripted:new")
    assert comparison.ranking[0].model == "scripted:new" and not comparison.notes
    assert compare("old", "part").pairs[0].method == "unpaired"
    file = Path("old/results.json")
    file.write_text(file.read_text().replace('"lower_is_better": true', '"lower_is_better": false'))
    assert [place.model for place in compare("old", "new").ranking] == ["scripted:new", "scripted:old"]
