"""Times UltraCAT beside lm-evaluation-harness: same model, prompts, dtype and threads, caches off.

    python -m venv PEER && PEER/bin/pip install "lm-eval[hf,api]"
    python tests/perf/against_lm_eval.py PEER/bin/python [ROW...]

Model rows leave start-up out on both sides. Ours is a whole run less a run of one item. The peer's
is its model class alone, at its best batch size, on a seeded sample of the same prompts; its time
is scaled by the length of the prompts in the sample against those in the whole.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import ultracat
from measure import ULTRACAT, best_of, command, seconds

HERE = Path(__file__).parent
# Benchmark, our settings, the peer's items, and the batch sizes that it tries.
MODEL_ROWS = {
    "mmlu": ("mmlu:few-shot", {"subjects": ["econometrics", "nutrition"]}, 16, [1, 4, 16]),
    "arc25": ("arc_challenge:leaderboard-v1", {"limit": 16}, 3, [1, 4]),
    "arc0": ("arc_challenge:likelihood", {"limit": 400}, 48, [4, 16, 64]),
    "gsm8k": ("gsm8k:few-shot", {"limit": 128, "max_tokens": 64}, 16, [4, 16]),
}
TASK = """
task: local_gsm8k
dataset_path: json
dataset_kwargs: {{data_files: {{test: {data}/openai/gsm8k/main/test.jsonl.gz}}}}
test_split: test
output_type: generate_until
doc_to_text: "Question: {{{{question}}}}\\nAnswer:"
doc_to_target: "{{{{answer.split('#### ')[-1]}}}}"
generation_kwargs: {{until: ["Question:"], do_sample: false}}
filter_list:
  - name: number
    filter: [{{function: regex, regex_pattern: "#### (-?[0-9.,]+)"}}, {{function: take_first}}]
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""


def model_row(name, arguments, scratch):
    benchmark, settings, peer_items, batch_sizes = MODEL_ROWS[name]
    shared = {key: getattr(arguments, key) for key in ("threads", "device", "dtype")}
    common = {"model": {"name": f"hf:{arguments.model}", **shared}, "cache": False, "progress": False, **settings}
    folders = (scratch / f"{name}-{number}" for number in range(3))
    start_up = seconds(lambda: ultracat.run(benchmark, **{**common, "limit": 1}, out=next(folders)), 2)
    out = next(folders)
    whole = seconds(lambda: ultracat.run(benchmark, **common, out=out))
    rows = sorted(ultracat.read_jsonl(out / "items.jsonl"), key=lambda row: row["id"])
    ours = (whole - start_up) / (len(rows) - 1)

    sample = random.Random(0).sample(rows, peer_items)
    generating = sample[0]["logprobs"] is None
    if generating:
        generation = {"until": ["Question:"], "max_gen_toks": settings["max_tokens"], "do_sample": False}
        requests = [(row["prompt"], generation) for row in sample]
    else:
        requests = [(row["prompt"], option) for row in sample for option in row["options"]]
    kind = "generate_until" if generating else "loglikelihood"
    job = scratch / "job.json"
    job.write_text(
        json.dumps({"model": arguments.model, **shared, "kind": kind, "requests": requests, "batch_sizes": batch_sizes})
    )
    command([arguments.peer, HERE / "lm_eval_side.py", job])
    peer = json.loads(job.read_text())
    lengths = [sum(len(row["prompt"]) for row in some) / len(some) for some in (rows, sample)]
    theirs = peer["seconds"] / peer_items * lengths[0] / lengths[1]
    if generating:
        equal = sum(row["output"] == text for row, text in zip(sample, peer["replies"], strict=True))
        agreement = f"{equal} of {peer_items} replies equal"
    else:
        mine = [logprob for row in sample for logprob in row["logprobs"]]
        gap = max(abs(one - other) for one, (other, _) in zip(mine, peer["replies"], strict=True))
        agreement = f"log-likelihoods within {gap:.0e}"
    print(
        f"{benchmark}: {ours:.3f} s an item ({len(rows)} items) against {theirs:.3f} "
        f"({peer_items} items, batch {peer['batch_size']}): {theirs / ours:.1f}x; {agreement}"
    )


def server_row(arguments, scratch):
    (scratch / "task.yaml").write_text(TASK.format(data=os.environ["ULTRACAT_DATA"]))
    with subprocess.Popen([sys.executable, HERE / "instant_server.py"], stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
            run = [ULTRACAT, "run", "gsm8k", "--model", "openai:x", "--base-url", url, "--concurrency", 64]
            ours = best_of(3, [*run, "--no-cache"], cwd=scratch)
            peer = [arguments.peer, "-m", "lm_eval", "--model", "local-chat-completions", "--apply_chat_template"]
            peer += ["--model_args", f"model=x,base_url={url}/chat/completions,num_concurrent=64"]
            peer += ["--tasks", "local_gsm8k", "--include_path", scratch, "--log_samples", "--output_path", "peer"]
            theirs = best_of(2, peer, cwd=scratch, env={**os.environ, "HF_HUB_OFFLINE": "1"})
        finally:
            server.terminate()
    whole_commands("gsm8k against an instant server", ours, theirs)


def whole_commands(name, ours, theirs):
    print(
        f"{name}: {ours[0]:.2f} s, {ours[1]:.0f} MiB against {theirs[0]:.2f} s, {theirs[1]:.0f} MiB: "
        f"{theirs[0] / ours[0]:.1f}x"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", help="the Python that has lm-eval")
    parser.add_argument("rows", nargs="*", default=["list", "server", *MODEL_ROWS])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    arguments = parser.parse_intermixed_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        # Whole commands go first: a child's peak memory starts from this process's.
        if "list" in arguments.rows:
            theirs = best_of(2, [arguments.peer, "-m", "lm_eval", "ls", "tasks"])
            whole_commands("listing benchmarks", best_of(5, [ULTRACAT, "list", "benchmarks"]), theirs)
        if "server" in arguments.rows:
            server_row(arguments, Path(scratch))
        for name in filter(MODEL_ROWS.__contains__, arguments.rows):
            model_row(name, arguments, Path(scratch))


if __name__ == "__main__":
    main()
