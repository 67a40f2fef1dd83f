"""A local model under UltraCAT, lm-evaluation-harness and Inspect: same prompts, dtype and threads, caches off.

Start-up is left out on both sides. Ours is a whole run, less the loading of the model. A peer's is its model
class alone, at its best batch size, on a seeded sample of that run's prompts. Inspect has no likelihoods.
"""

import argparse
import contextlib
import json
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

from measure import ULTRACAT, command, table
from random_models import FAMILIES, saved

BASE, CHAT, SECOND = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"


@dataclass
class Row:
    title: str
    benchmark: str
    settings: dict
    peer_items: int
    batch_sizes: list
    target: float = 2
    model: str = BASE
    stop: list = field(default_factory=list)


ROWS = {
    "mmlu": Row("MMLU, 5 shots", "mmlu:few-shot", {"subjects": ["anatomy", "marketing"]}, 12, [1, 4], 8),
    "arc25": Row("ARC-Challenge, 25 shots", "arc_challenge:leaderboard-v1", {"limit": 16}, 3, [1, 4], 6),
    "arc": Row("ARC-Challenge, no shots", "arc_challenge:likelihood", {"limit": 300}, 48, [16, 64], 3),
    "hellaswag": Row("HellaSwag, no shots", "hellaswag:likelihood", {"limit": 128}, 32, [4, 16], 1.5),
    "piqa": Row("PIQA, no shots", "piqa:likelihood", {"limit": 300}, 96, [8, 32], 1.5),
    "gsm8k": Row(
        "GSM8K, 5 fixed shots", "gsm8k:few-shot", {"limit": 128, "max_tokens": 128}, 16, [16], 3, stop=["Question:"]
    ),
    "chat": Row("IFEval, chat", "ifeval", {"limit": 96, "max_tokens": 256}, 32, [32], 2, CHAT),
    "chinese": Row("C-Eval, 5 shots", "ceval:few-shot", {"subjects": ["law", "logic"]}, 4, [1, 4]),
    "long": Row("Needle, 4,000 tokens", "needle", {"source.lengths": [4000], "limit": 4, "max_tokens": 16}, 4, [1, 4]),
    "boolq": Row("BoolQ, GPT-2", "boolq:likelihood", {"limit": 96}, 48, [4, 16], model=SECOND),
    "lambada": Row("LAMBADA, GPT-2", "lambada", {"limit": 192}, 96, [4, 16], model=SECOND),
    "trivia": Row(
        "TriviaQA, GPT-2",
        "triviaqa:few-shot",
        {"limit": 192, "max_tokens": 16},
        64,
        [16, 64],
        model=SECOND,
        stop=["\n"],
    ),
    "sampled": Row(
        "GSM8K, 5 shots, 4 items of 8 samples at top_p 0.95, 96 new tokens",
        "gsm8k:few-shot",
        {"limit": 4, "samples": 8, "temperature": 0.8, "top_p": 0.95, "max_tokens": 96},
        4,
        [32],
        3,
        stop=["Question:"],
    ),
    "sampled-chat": Row(
        "The same in a chat with no shots",
        "gsm8k:chat",
        {"limit": 4, "samples": 8, "temperature": 0.8, "top_p": 0.95, "max_tokens": 96},
        4,
        [32],
        3,
        CHAT,
    ),
    "replies": Row(
        "16 replies of 2,000 tokens, Llama",
        "gsm8k:few-shot",
        {"shots": 0, "limit": 16, "max_tokens": 2000},
        16,
        [16],
        2,
        "Llama",
    ),
}
for family in list(FAMILIES)[1:]:
    target = 4 if family in ("Qwen3.5", "LFM2", "Gemma 2", "gpt-oss") else 1
    ROWS[f"gsm8k-{FAMILIES[family][0]}"] = Row(
        f"GSM8K, 5 shots, 48 new tokens, {family}",
        "gsm8k:few-shot",
        {"limit": 16, "max_tokens": 48},
        16,
        [4, 32] if target > 1 else [32],
        target,
        family,
        ["Question:"],
    )
    ROWS[f"mmlu-{FAMILIES[family][0]}"] = Row(
        f"MMLU, 5 shots, {family}",
        "mmlu:few-shot",
        {"subjects": ["anatomy"], "limit": 24},
        24,
        [4, 32] if target > 1 else [4],
        5 if target > 1 else 1,
        family,
    )


@dataclass
class Probe:
    loading: float = 0.0
    computing: float = 0.0
    tokens: int = 0
    sequences: list = field(default_factory=list)


@contextlib.contextmanager
def probed():
    """Times the loading and the model's passes, and notes what was scored."""
    from ultracat_builtin.backends.hf.engine import HuggingFaceEngine
    from ultracat_builtin.backends.hf.packing import PackedModel

    probe, forward, score, start = Probe(), PackedModel.forward, HuggingFaceEngine.score, HuggingFaceEngine._start

    def timed_forward(model, tokens, *rest):
        started = time.perf_counter()
        logits = forward(model, tokens, *rest)
        probe.computing += time.perf_counter() - started
        probe.tokens += len(tokens)
        return logits

    def timed_start(self):
        started = time.perf_counter()
        runtime = start(self)
        probe.loading, probe.computing, probe.tokens = time.perf_counter() - started, 0.0, 0
        return runtime

    async def noted_score(self, work):
        probe.sequences += work.sequences
        return await score(self, work)

    with (
        mock.patch.object(PackedModel, "forward", timed_forward),
        mock.patch.multiple(HuggingFaceEngine, score=noted_score, _start=timed_start),
    ):
        yield probe


def ours(row, machine, out):
    """Seconds an item, the items, and for likelihoods the shares of the limit."""
    import ultracat
    from ultracat_builtin.backends.hf.tree import PrefixTree

    settings = {"model": {"name": f"hf:{row.model}", **machine}, "cache": False, **row.settings}
    started = []
    with (
        probed() as probe,
        mock.patch("ultracat.display.progress.ProgressDisplay.watch", lambda *_: started.append(time.perf_counter())),
    ):
        ultracat.run(row.benchmark, **settings, out=out)
    wall = time.perf_counter() - started[0] - probe.loading
    items = sorted(ultracat.read_jsonl(out / "items.jsonl"), key=lambda item: item["id"])
    if not (probe.sequences and probe.tokens):
        return wall / len(items), items, ["", ""]
    fewest = len(PrefixTree([tokens[:-1] for tokens in probe.sequences], [0] * len(probe.sequences)))
    return wall / len(items), items, [f"{probe.tokens / fewest:.3f}", f"{probe.computing / wall:.0%}"]


def theirs(peer, process, row, machine, items):
    """Seconds an item, scaled from the sample to all items by their tokens, and how well the results agree."""
    sample = random.Random(0).sample(items, row.peer_items)
    job = {"peer": peer, "model": row.model, "batch_sizes": row.batch_sizes, "stop": row.stop, **machine}
    job |= {"prompts": [item["prompt"] for item in sample], "max_tokens": row.settings.get("max_tokens")}
    job |= {name: row.settings.get(name) for name in ("samples", "temperature", "top_p")}
    job["options"] = sample[0]["options"] and [item["options"] for item in sample]
    print(json.dumps(job), file=process.stdin, flush=True)
    seconds, replies, _ = json.loads(process.stdout.readline())
    if job["options"]:
        own = [logprob for item in sample for logprob in item["logprobs"]]
        agreement = f"within {max(abs(a - b) for a, b in zip(own, replies, strict=True)):.0e}"
    elif job["samples"]:
        agreement = "sampled"
    else:
        equal = sum(item["output"].strip() == text.strip() for item, text in zip(sample, replies, strict=True))
        agreement = f"{equal} of {len(sample)} equal"
    whole, part = (sum(item["prompt_tokens"] for item in some) / len(some) for some in (items, sample))
    # A batch of replies takes as long as its longest, whatever its prompts.
    return seconds / len(sample) * (whole / part if job["options"] else 1), agreement


def adaptive_row(machine, peer_seconds, scratch):
    run = [ULTRACAT, "run", ROWS["arc25"].benchmark, "--model", f"hf:{BASE}", "--precision", 2, "--no-cache"]
    run += [f"--set=model.{name}={value}" for name, value in machine.items()]
    seconds, _ = command([*run, "--out", scratch / "adaptive"])
    result = json.loads((scratch / "adaptive/results.json").read_text())["results"][0]
    whole = peer_seconds * result["total"]
    print(
        f"\nARC-Challenge under leaderboard-v1 to 2 points: {result['score']:.1%} ({result['low']:.1%} to "
        f"{result['high']:.1%}) from {result['items']} items in {seconds:.0f} s, start-up included. "
        f"lm-eval's full run, extrapolated: {whole:,.0f} s. {whole / seconds:.0f}x, target 40x."
    )


def measure(peer_python, machine, names, scratch):
    side = [peer_python, Path(__file__).with_name("peer_side.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    add = table(
        "Work",
        "UltraCAT, s an item",
        "lm-eval",
        "Inspect",
        "Ratio",
        "Target",
        "Agreement",
        "Tokens over fewest",
        "Model's share of time",
    )
    harness_seconds = {}
    with (scratch / "peers.log").open("w") as log, subprocess.Popen(side, stderr=log, **pipes) as process:
        for name in (name for name in ROWS if name in names or (name == "arc25" and "adaptive" in names)):
            row = ROWS[name]
            only_lm_eval = row.model in FAMILIES or "samples" in row.settings
            if row.model in FAMILIES:
                row = replace(row, model=saved(row.model, scratch))
            seconds, items, shares = ours(row, machine, scratch / name)
            peers = ["lm-eval"] if items[0]["options"] or only_lm_eval else ["lm-eval", "Inspect"]
            times, agreements = zip(*(theirs(peer, process, row, machine, items) for peer in peers), strict=True)
            shown = [*(f"{one:.3g}" for one in (seconds, *times)), ""][:3]
            add(row.title, *shown, f"{min(times) / seconds:.1f}", row.target, "; ".join(agreements), *shares)
            harness_seconds[name] = times[0]
    if "adaptive" in names:
        adaptive_row(machine, harness_seconds["arc25"], scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the Python that has lm-eval and Inspect")
    parser.add_argument("rows", nargs="*", default=[*ROWS, "adaptive"], help=f"of {', '.join(ROWS)}, adaptive")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    given = vars(parser.parse_intermixed_args())
    with tempfile.TemporaryDirectory() as folder:
        measure(given.pop("peer"), given, given.pop("rows"), Path(folder))
