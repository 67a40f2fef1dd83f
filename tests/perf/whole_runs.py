"""Whole commands, start-up included, beside lm-evaluation-harness and Inspect. The peers get our run's prompts."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from measure import ULTRACAT, best_of, command, inspect_score, instant_server, lm_eval_scores, table

MODEL = "HuggingFaceTB/SmolLM2-135M"
GENERATING = {
    "output_type": "generate_until",
    "generation_kwargs": {"until": [], "do_sample": False},
    "filter_list": [
        {
            "name": "n",
            "filter": [{"function": "regex", "regex_pattern": "#### (-?[0-9.,]+)"}, {"function": "take_first"}],
        }
    ],
    "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
}
CHOOSING = {
    "output_type": "multiple_choice",
    "doc_to_choice": "options",
    "target_delimiter": "",
    "metric_list": [{"metric": "acc"}],
}
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match

@task
def local():
    return Task(dataset=json_dataset("rows.jsonl"), scorer=match(numeric=True))
"""


class Contest:
    def __init__(self, peer, scratch):
        self.peer, self.scratch = peer, scratch
        self.add = table("Work", "UltraCAT", "lm-eval", "Inspect", "Ratio", "Scores")

    def ours(self, name, *arguments):
        """Also leaves its prompts in a folder, as a task for each peer."""
        folder = self.scratch / name
        folder.mkdir()
        self.place = {"cwd": folder, "env": {**os.environ, "ULTRACAT_CACHE": str(folder), "HF_DATASETS_OFFLINE": "1"}}
        run = [ULTRACAT, "run", *arguments]
        cost = min(command([*run, "--no-cache", "--out", number], **self.place) for number in range(3))
        with (folder / "rows.jsonl").open("w") as rows:
            for item in map(json.loads, (folder / "0/items.jsonl").read_bytes().splitlines()):
                text = item["prompt"] if item["options"] else item["prompt"][0]["content"]
                target = ord(item["target"][0]) - ord("A") if item["options"] else item["target"][0]
                print(json.dumps({"input": text, "target": target, "options": item["options"]}), file=rows)
        task = {"task": "local", "dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "rows.jsonl"}}}
        task |= {"test_split": "test", "doc_to_text": "input", "doc_to_target": "target"}
        (folder / "task.yaml").write_text(json.dumps(task | (CHOOSING if item["options"] else GENERATING)))
        (folder / "task.py").write_text(INSPECT_TASK)
        return *cost, json.loads((folder / "0/results.json").read_text())["results"][0]["score"]

    def harness(self, *arguments):
        run = [self.peer, "-m", "lm_eval", *arguments, "--tasks", "local", "--include_path", ".", "--log_samples"]
        cost = best_of(2, [*run, "--output_path", "peer"], **self.place)
        scores = lm_eval_scores(self.place["cwd"] / "peer", "local")
        return *cost, scores.get("acc,none", scores.get("exact_match,n"))

    def inspect(self, url):
        self.place["env"] |= {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "none"}
        run = [self.peer, "-m", "inspect_ai._cli.main", "eval", "task.py", "--model", "openai-api/local/x"]
        cost = best_of(2, [*run, "--max-connections", 64, "--display", "none", "--log-dir", "."], **self.place)
        return *cost, inspect_score(self.place["cwd"], self.peer)

    def row(self, title, *sides):
        cells = [f"{seconds:.2f} s, {memory:.0f} MiB" for seconds, memory, _ in sides]
        scores = {f"{score:.4f}" for *_, score in sides}
        ratio = min(seconds for seconds, *_ in sides[1:]) / sides[0][0]
        self.add(title, *[*cells, ""][:3], f"{ratio:.1f}", "equal" if len(scores) == 1 else f"DIFFER: {scores}")


def start_up():
    add = table("Command", "Seconds", "Over importing numpy and aiohttp")
    yardstick, _ = best_of(7, [sys.executable, "-c", "import numpy, aiohttp"])
    for arguments in (["--help"], ["list"], ["list", "benchmarks"]):
        seconds, _ = best_of(7, [ULTRACAT, *arguments])
        add(f"`ultracat {' '.join(arguments)}`", f"{seconds:.2f}", f"{seconds / yardstick:.2f}")


def against_a_server(contest, url):
    for title, limit in (("All of GSM8K", 1319), ("20 items of GSM8K", 20)):
        ours = contest.ours(
            title, "gsm8k", "--model", "openai:x", "--base-url", url, "--concurrency", 64, "--limit", limit
        )
        served = f"model=x,base_url={url}/chat/completions,num_concurrent=64"
        peers = (
            contest.harness("--model", "local-chat-completions", "--apply_chat_template", "--model_args", served),
            contest.inspect(url),
        )
        contest.row(f"{title}, instant server", ours, *peers)
        settings = {"model": "openai:x", "base_url": url, "concurrency": 64, "limit": limit, "cache": False}
        call = f"import ultracat; ultracat.run('gsm8k', **{settings})"
        contest.row(
            "The same from Python", (*best_of(3, [sys.executable, "-c", call], **contest.place), ours[2]), *peers
        )


def with_a_local_model(contest):
    own = [
        "openbookqa:likelihood",
        "--model",
        f"hf:{MODEL}",
        "--set",
        "model.device=cpu",
        "--set",
        "metrics=acc",
        "--limit",
        20,
    ]
    theirs = [
        "--model",
        "hf",
        "--model_args",
        f"pretrained={MODEL},dtype=float32",
        "--device",
        "cpu",
        "--batch_size",
        16,
    ]
    ours = contest.ours("local", *own)
    contest.row("20 items of OpenBookQA, local model", ours, contest.harness(*theirs))
    cached = best_of(3, [ULTRACAT, "run", *own], **contest.place)
    contest.row("The same, fully cached", (*cached, ours[2]), contest.harness(*theirs, "--use_cache", "cache"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=os.path.abspath, help="the Python that has lm-eval and Inspect")
    parser.add_argument("--only", choices=["server", "local"])
    given = parser.parse_args()
    start_up()
    with tempfile.TemporaryDirectory() as scratch, instant_server() as url:
        contest = Contest(given.peer, Path(scratch))
        if given.only != "local":
            against_a_server(contest, url)
        if given.only != "server":
            with_a_local_model(contest)


if __name__ == "__main__":
    main()
