"""Times UltraCAT's vllm back end beside lm-evaluation-harness's, on the same GPUs, prompts and dtype.

    python -m venv PEER && PEER/bin/pip install "lm-eval[vllm]" ray
    python tests/perf/gpu_against_lm_eval.py PEER/bin/python --model NAME [--gpus-per-worker N] [BENCHMARK...]

Both sides use every visible GPU, and loading is left out. Ours is a whole run against a service that is
ready. The peer's is its model class alone, on the prompts of that run; with several copies of the model it
loads them anew in each call, so a call with one request is taken off its time.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np

import ultracat
from measure import command

BENCHMARKS = ["mmlu:few-shot", "arc_challenge:leaderboard-v1", "arc_challenge:likelihood", "gsm8k:few-shot"]
GENERATION = {"until": ["Question:"], "max_gen_toks": 256, "do_sample": False}
PEER = """
import json, sys, time
from pathlib import Path
from lm_eval.api.instance import Instance
from lm_eval.models.vllm_causallms import VLLM

if __name__ == "__main__":
    path = Path(sys.argv[1])
    job = json.loads(path.read_text())
    model, results = VLLM(batch_size="auto", enable_prefix_caching=True, **job["model"]), []
    for kind, requests in job["work"]:
        times = []
        for some in (requests[:1], requests[:1], requests):
            started = time.perf_counter()
            replies = getattr(model, kind)([Instance(kind, {}, tuple(one), at) for at, one in enumerate(some)])
            times.append(time.perf_counter() - started)
        results.append([times[2] - times[1], replies])
    path.write_text(json.dumps(results))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", help="the Python that has lm-eval and vLLM")
    parser.add_argument("benchmarks", nargs="*", default=BENCHMARKS)
    parser.add_argument("--model", required=True)
    parser.add_argument("--gpus-per-worker", type=int)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--max-length", type=int, default=4096)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--engine-args", type=json.loads, default={}, help="JSON, for both sides")
    arguments = parser.parse_intermixed_args()
    each = arguments.gpus_per_worker or 1
    model = {"dtype": arguments.dtype, "max_length": arguments.max_length}
    ours = {**model, "name": f"vllm:{arguments.model}", "engine_args": arguments.engine_args}
    with tempfile.TemporaryDirectory() as scratch:
        with ultracat.Service(model=ours, gpus_per_worker=arguments.gpus_per_worker) as service:
            os.environ["ULTRACAT_API_KEY"] = service.api_key
            settings = {"model": f"ultracat:{service.url}", "cache": False, "limit": arguments.limit}
            runs = [ultracat.run(name, **settings, out=Path(scratch, name)) for name in arguments.benchmarks]
        rows = [list(ultracat.read_jsonl(Path(run.folder, "items.jsonl"))) for run in runs]
        work = [
            ("loglikelihood", [(row["prompt"], option) for row in some for option in row["options"]])
            if some[0]["options"]
            else ("generate_until", [(row["prompt"], GENERATION) for row in some])
            for some in rows
        ]
        copies = {"tensor_parallel_size": each, "data_parallel_size": max(1, len(ultracat.visible_gpus()) // each)}
        job, program = Path(scratch, "job.json"), Path(scratch, "peer.py")
        peer = {"pretrained": arguments.model, **model, **copies, **arguments.engine_args}
        job.write_text(json.dumps({"model": peer, "work": work}))
        program.write_text(PEER)
        command([arguments.peer, program, job])
        results = json.loads(job.read_text())
    for name, run, some, (seconds, replies) in zip(arguments.benchmarks, runs, rows, results, strict=True):
        if some[0]["options"]:
            gaps = np.subtract([value for row in some for value in row["logprobs"]], [value for value, _ in replies])
            agreement = f"log-likelihoods differ by {np.abs(gaps).mean():.0e} on average"
        else:
            agreement = f"{sum(row['output'] == text for row, text in zip(some, replies, strict=True))} replies equal"
        ratio = seconds / run.seconds
        print(f"{name}: {len(some):,} items in {run.seconds:.1f} s against {seconds:.1f}: {ratio:.1f}x; {agreement}")


if __name__ == "__main__":
    main()
