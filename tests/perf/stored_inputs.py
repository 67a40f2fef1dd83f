"""Writes what commands.py and features.py read, from MMLU's items and seeded simulation.

python tests/perf/stored_inputs.py FOLDER TIMES
"""

import csv
import itertools
import os
import random
import shutil
import sys
import zlib
from pathlib import Path

import numpy as np
import orjson

import ultracat
from measure import DATA
from ultracat.benchmarks.resolving import resolve
from ultracat.components.options import Choice
from ultracat.text.options import lettered

RUNS = 3
TAKERS, ITEMS, NEW_TAKERS = 400, 1300, 40


def write_lines(path, rows):
    with Path(path).open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def questions(times):
    """MMLU, and further copies of it in a cipher of its own words, so that no copy repeats another."""
    files = sorted((DATA / "hub/cais/mmlu").glob("*/test.jsonl.gz"))
    rows = [{**row, "subject": file.parent.name} for file in files for row in ultracat.read_jsonl(file)]
    words = sorted({word for row in rows for word in row["question"].split() if len(word) > 4 and word.isalpha()})
    yield from rows
    for copy in range(1, times):
        cipher = dict(zip(words, random.Random(copy).sample(words, len(words)), strict=True))
        for row in rows:
            texts = row["question"], *row["choices"]
            question, *choices = (" ".join(cipher.get(word, word) for word in text.split(" ")) for text in texts)
            yield {**row, "question": question, "choices": choices}


def write_benchmark(rows):
    write_lines("exam.jsonl", rows)
    benchmark = {
        "source": {"name": "table", "path": "exam.jsonl"},
        "fields": {"text": "question", "choices": "choices", "correct": "answer", "subject": "subject"},
        "protocols": {"letter": {"template": "lettered", "postprocessors": "letter", "metrics": "exact_match"}},
    }
    Path("exam.yaml").write_bytes(orjson.dumps(benchmark))


def guesser(seed):
    return lambda prompt: "Answer: " + "ABCD"[zlib.crc32(str(prompt).encode()) >> 2 * seed & 3]


def whole_run(benchmark):
    """run-0, as if it had asked every item, and its records. One item goes through the engine, and is their pattern."""
    ultracat.run(benchmark, model=guesser(0), out="run-0", limit=1, cache=False, progress=False)
    [pattern] = ultracat.read_jsonl(Path("run-0/items.jsonl"))
    manifest, run = (orjson.loads(Path("run-0", name).read_bytes()) for name in ("run.json", "results.json"))
    manifest["config"]["limit"] = None
    run["results"][0] |= {"items": run["results"][0]["total"], "partial": False, "stderr": 0.004}
    Path("run-0/run.json").write_bytes(orjson.dumps(manifest))
    Path("run-0/results.json").write_bytes(orjson.dumps(run))
    items = resolve(Choice(name=benchmark), None).items
    return [
        pattern
        | {"id": question.id, "subject": question.subject, "concepts": question.concepts, "target": item.target.answers}
        | {"content_hash": f"{content:#018x}", "prompt": f"{question.text}\n{lettered(question.choices)}\nAnswer:"}
        for item, content in zip(items, items.hashes().tolist(), strict=True)
        for question in [item.question]
    ]


def write_copies(rows, count, words):
    """run-1 and on: run-0 with other replies, each of so many words and a letter."""
    for number in range(1, count + 1):
        draw, folder = random.Random(number), Path(f"run-{number}")
        shutil.copytree("run-0", folder, ignore=shutil.ignore_patterns("items.jsonl"))
        for row in rows:
            key = row["target"][0]
            answer = key if draw.random() < 0.3 + 0.05 * number else draw.choice("ABCD".replace(key, ""))
            reasoning = " ".join(draw.choices(str(row["prompt"])[-600:].split(), k=words))
            score = float(answer == key)
            row.update(output=f"{reasoning}\nAnswer: {answer}", answer=answer, score=score)
            row["scores"] = dict.fromkeys(row["scores"], score)
        write_lines(folder / "items.jsonl", rows)
        run = orjson.loads((folder / "results.json").read_bytes())
        run["model"] = f"function:model-step{1000 * number}"
        run["results"][0] |= dict.fromkeys(("score", "low", "high"), sum(row["score"] for row in rows) / len(rows))
        (folder / "results.json").write_bytes(orjson.dumps(run))


def write_checkpoints(count):
    """run-1 and on, which are full runs of MMLU with five shots, and each one's scores as a table."""
    ultracat.run("mmlu", model=lambda messages: "Answer: A", shots=5, out="run-0", cache=False, progress=False)
    write_copies(list(ultracat.read_jsonl(Path("run-0/items.jsonl"))), count, words=20)
    for number in range(1, count + 1):
        scores = {row["id"]: row["score"] for row in ultracat.read_jsonl(Path(f"run-{number}/items.jsonl"))}
        with Path(f"run-{number}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["model", *scores], [f"run-{number}", *scores.values()]])


def write_log(rows, draw):
    """As lm-evaluation-harness 0.4.13 logs a multiple-choice task."""
    rights = []

    def samples():
        for number, row in enumerate(rows):
            prompt, logprobs = f"Question: {row['question']}\nAnswer:", [-20 * draw.random() for _ in row["choices"]]
            rights.append(float(logprobs.index(max(logprobs)) == row["answer"]))
            asked = {f"gen_args_{at}": {"arg_0": prompt, "arg_1": f" {one}"} for at, one in enumerate(row["choices"])}
            replies = [[str(one), "False"] for one in logprobs]
            sample = {"doc_id": number, "doc": row, "target": str(row["answer"]), "arguments": asked}
            sample |= {"resps": [[one] for one in replies], "filtered_resps": replies, "filter": "none"}
            yield sample | {"metrics": ["acc"], "acc": rights[-1]}

    Path("log").mkdir()
    write_lines("log/samples_exam_2026-01-01T00-00-00.jsonl", samples())
    results = {"results": {"exam": {"acc,none": sum(rights) / len(rights)}}, "config": {"model": "dummy"}}
    results |= {"configs": {"exam": {"task": "exam"}}, "n-samples": {"exam": {"original": len(rights)}}}
    Path("log/results_2026-01-01T00-00-00.json").write_bytes(orjson.dumps(results))


def write_responses(name, takers, items):
    """One main ability and three lesser ones."""
    draw = np.random.default_rng(0)
    slopes = np.vstack([draw.lognormal(0.3, 0.4, items), draw.normal(0, 0.4, (3, items))])
    logits = draw.normal(size=(takers + NEW_TAKERS, 4)) @ slopes + draw.normal(0, 1.5, items)
    scores = (draw.logistic(size=logits.shape) < logits).astype(int)
    for file, rows in ((f"{name}.csv", scores[:takers]), (f"new-{name}.csv", scores[takers:])):
        lines = [f"model,{','.join(map(str, range(items)))}"]
        lines += (f"{file[:-4]}-{number},{','.join(map(str, row))}" for number, row in enumerate(rows.tolist()))
        Path(file).write_text("\n".join(lines))


def write_verdicts(times, draw):
    """People's labels of EVOUNA, beside a judge that is wrong one time in ten."""
    rows = list(ultracat.read_jsonl(DATA / "judges/evouna/judgments.jsonl.gz")) * times
    cells = ((row["answer"], row["human"], row["human"] ^ (draw.random() < 0.1)) for row in rows)
    with Path("verdicts.csv").open("w", newline="") as file:
        csv.writer(file).writerows(itertools.chain([("answer", "human", "judge")], cells))


def write_inputs(times):
    rows, draw = list(questions(times)), random.Random(0)
    write_benchmark(rows)
    records = whole_run("exam.yaml")
    write_copies(records, RUNS, words=20)
    write_lines("outputs.jsonl", ({"id": row["id"], "output": row["output"]} for row in records))
    write_log(rows, draw)
    write_responses("items", TAKERS, ITEMS * times)
    write_responses("takers", TAKERS * times, ITEMS)
    write_verdicts(times, draw)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    write_inputs(int(sys.argv[2]))
