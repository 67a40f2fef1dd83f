"""The audit against the faults that people found, and against duplicates planted in real benchmarks.

ULTRACAT_DATA=DATA/hub python tests/perf/audit_accuracy.py DATA

Most variants of the statistic gave 74% to 78% on GSM8K's chat models. ZeroEval's models score 64% on the 57 items
with a wrong key, which suggests that they were graded against corrected keys.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from audit_recall import altered
from ultracat.audit.checks import audit_benchmark
from ultracat.audit.loading import read_split
from ultracat.audit.suspect_keys import Evidence, suspect_keys
from ultracat.benchmarks.resolving import resolve
from ultracat.components.options import Choice
from ultracat.files.text import read_jsonl
from ultracat.irt.fitting import Responses
from ultracat.tables.responses import read_responses


def report(name, evidence, faulty):
    scores, ids = evidence.responses.scores, evidence.responses.ids
    found = sorted(suspect_keys(evidence, ids), key=lambda finding: -finding.likelihood)
    listed = [finding.items[0] in faulty for finding in found]
    likely = [finding.items[0] in faulty for finding in found if finding.likelihood >= 0.5]
    means = np.nanmean(scores, 1)
    failing = np.lexsort((np.nanmean(scores, 0), np.nanmean(scores[means >= np.quantile(means, 0.75)], 0)))
    print(
        f"{name}: {sum(listed[:50])} of the top {len(listed[:50])}; {sum(likely)} of {len(likely)} likely; "
        f"{sum(listed)} of {len(listed)} listed; "
        f"by failure rate {sum(ids[at] in faulty for at in failing[:50])} of 50; "
        f"{len(faulty & set(ids))} of {len(ids)} items are faulty"
    )


def keys(data):
    def table(name):
        return Evidence(read_responses(data / "responses" / name / "responses.csv.gz"), None, {}, {})

    labels = read_jsonl(data / "defects/gsm8k_platinum/annotations.jsonl.gz")
    faulty = {str(row["test_index"]) for row in labels if row["status"] != "kept"}
    for name in ("gsm8k_chat", "gsm8k"):
        report(name, table(name), faulty)

    seen, faulty = Counter(), set()
    for row in read_jsonl(data / "defects/mmlu_redux/annotations.jsonl.gz"):
        faulty |= {f"{row['subject']}.{seen[row['subject']]}"} if row["error_type"] != "ok" else set()
        seen[row["subject"]] += 1
    report("mmlu_redux_chat", table("mmlu_redux_chat"), faulty)

    rows = list(read_jsonl(data / "defects/mmlu_redux/model_predictions.jsonl.gz"))
    models, ids = list(rows[0]["predictions"]), [str(at) for at in range(len(rows))]
    scores, wrong = np.ones((len(models), len(rows))), {}
    for at, row in enumerate(rows):
        key = str(row["groundtruth_answer"])
        for taker, answer in enumerate(map(row["predictions"].get, models)):
            if answer != ("ABCD"[int(key)] if key.isdigit() else key):
                scores[taker, at] = 0
                if answer in tuple("ABCD"):
                    wrong.setdefault(at, {})[taker] = answer
    responses = Responses(models, ids, scores, [()] * len(ids))
    faulty = {str(at) for at, row in enumerate(rows) if row["error_type"] != "ok"}
    report("MMLU-Redux, scores alone", Evidence(responses, None, {}, {}), faulty)
    report("MMLU-Redux, with answers", Evidence(responses, None, wrong, {}), faulty)


def planted(name, count=300):
    job, draw = resolve(Choice(name=name), None), random.Random(0)
    items = [entry.item for entry in read_split(job, job.benchmark.split)]
    rows = [
        {"question": one.question.text, "choices": list(one.question.choices), "answer": key}
        for one in items
        for key in [one.question.choices[one.target.correct[0]] if one.target.correct else one.target.answers[0]]
    ]
    pairs = []
    for at in draw.sample([at for at, row in enumerate(rows) if len(row["question"].split()) > 8], count):
        try:
            text = altered(rows[at]["question"], len(rows), draw)
        except IndexError:
            continue
        pairs.append({str(at), str(len(rows))})
        rows.append(rows[at] | {"question": text, "choices": rows[at]["choices"][::-1]})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        groups = [set(one.items) for one in audit_benchmark(path).findings if one.kind == "duplicate"]
    print(f"{name}: {sum(any(pair <= group for group in groups) for pair in pairs)} of {len(pairs)} planted found")


if __name__ == "__main__":
    keys(Path(sys.argv[1]))
    for benchmark in ("gsm8k", "mmlu"):
        planted(benchmark)
