"""Runs lm-eval's tasks both in lm-eval and through the bridge, and compares every item and every total.

    python tests/perf/lm_eval_parity.py DATA [MODEL [ROWS [TASK...]]]

DATA is a folder as for ULTRACAT_DATA, of which each split's first ROWS are used. MODEL is "tiny" by default.
"""

import contextlib
import gzip
import io
import itertools
import json
import logging
import math
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"
# The bridge would read whole copies from there, where lm-eval gets only their first rows.
os.environ.pop("ULTRACAT_DATA", None)
sys.path.insert(0, str(Path(__file__).parents[1]))

import datasets
import lm_eval
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

import tiny_models
import ultracat
from ultracat_builtin.bridges.lm_eval import loading

CHAT = {"chat": True}
CASES = [
    *((name, {}) for name in ["arc_easy", "hellaswag", "piqa", "winogrande", "openbookqa", "commonsense_qa"]),
    *((name, {}) for name in ["boolq", "cb", "copa", "multirc", "wic", "sglue_rte", "truthfulqa_mc1"]),
    *((name, {}) for name in ["truthfulqa_mc2", "truthfulqa_gen", "lambada_openai", "wikitext", "nq_open", "gsm8k"]),
    *((name, {}) for name in ["gsm8k_cot_zeroshot", "bbh_zeroshot_navigate", "hendrycks_math500", "triviaqa"]),
    ("bbh_cot_fewshot_boolean_expressions", {}),
    ("mmlu_anatomy_generative", {}),
    ("mmlu_flan_cot_zeroshot_anatomy", {}),
    ("gsm8k_cot_self_consistency", {"gen_kwargs": {"do_sample": False}, "rows": 1, "max_tokens": 2}),
    ("ceval-valid_logic", {"shots": 2}),
    ("mmlu_humanities", {"shots": 1, "rows": 2}),
    ("arc_challenge", {"shots": 3}),
    ("arc_easy", CHAT | {"shots": 2}),
    ("winogrande", CHAT | {"shots": 1}),
    ("mmlu_anatomy", CHAT | {"shots": 2, "fewshot_as_multiturn": False, "system_instruction": "Be brief."}),
    ("gsm8k", CHAT | {"shots": 2}),
    ("arc_challenge_chat", CHAT),
]
_THEIR_NAMES = {"shots": "num_fewshot", "chat": "apply_chat_template"}
# The copies lack these, so other rows stand in for them.
_OTHER_COPIES = {
    "mandarjoshi/trivia_qa": ("mandarjoshi/trivia_qa", "rc.wikipedia.nocontext"),
    "google-research-datasets/nq_open": ("google-research-datasets/nq_open", "nq_open"),
    "EleutherAI/wikitext_document_level": ("rajpurkar/squad", "plain_text"),
}


def first_rows(data, count, path, name=None, *_, **options):
    copy, name = _OTHER_COPIES.get(path, (path, name))
    splits = {}
    for file in Path(data, copy, name or "default").glob("*.jsonl.gz"):
        with gzip.open(file, "rt") as lines:
            split = file.name.split(".")[0]
            splits[split] = list(map(json.loads, itertools.islice(lines, 8 if split in ("train", "dev") else count)))
    if not splits:
        raise FileNotFoundError(f"no copy of {path} {name}")
    if "wikitext" in path:
        # The longest page needs several windows.
        splits = {"test": [{"page": row["context"] * (1 + 3 * at)} for at, row in enumerate(splits["validation"])]}
    spare = next(iter(splits.values()))
    every = dict.fromkeys(("train", "validation", "test"), spare) | splits
    return datasets.DatasetDict({split: datasets.Dataset.from_list(rows) for split, rows in every.items()})


def compare(task, settings, model, theirs, manager, folder):
    """Returns the number of items, the differences, and the CPU seconds of both tools."""
    limit = settings.pop("max_tokens", 12)
    arguments = {_THEIR_NAMES.get(name, name): value for name, value in settings.items()}
    arguments["gen_kwargs"] = settings.get("gen_kwargs", {}) | {"max_gen_toks": limit}
    started = time.process_time()
    with contextlib.redirect_stderr(io.StringIO()), mock.patch("lm_eval.evaluator.add_env_info"):
        expected = lm_eval.simple_evaluate(theirs, tasks=[task], task_manager=manager, bootstrap_iters=0, **arguments)
    between = time.process_time()
    run = ultracat.run(
        f"lm_eval:{task}", model=model, out=folder, progress=False, cache=False, max_tokens=limit, **settings
    )
    seconds = between - started, time.process_time() - between
    records = {row["id"]: row for row in ultracat.read_jsonl(Path(folder, "items.jsonl"))}
    totals = {result.metric: result.score for result in run.results}
    pairs = []
    for key, value in expected["results"][task].items():
        if "," in key and "_stderr," not in key:
            pairs.append((key, value, totals.get(key.removesuffix(",none"))))
    for name, samples in expected["samples"].items():
        for sample in samples:
            record = records[str(sample["doc_id"]) if name == task else f"{name}/{sample['doc_id']}"]
            for at, [response, *_] in enumerate(sample["resps"]):
                ours = record["output"] if isinstance(response, str) else record["logprobs"][at]
                pairs.append(
                    (f"reply to {record['id']}", response[0] if isinstance(response, tuple) else response, ours)
                )
            for metric in sample["metrics"]:
                label = f"{metric},{sample['filter']}".removesuffix(",none")
                if record["scores"][label] is not None:
                    pairs.append((f"{label} of {record['id']}", float(sample[metric]), record["scores"][label]))
    return len(records), [pair for pair in pairs if not _same(*pair[1:])], seconds


def _same(theirs, ours):
    if isinstance(theirs, str) or ours is None:
        return theirs == ours
    return math.isclose(theirs, ours, rel_tol=1e-3, abs_tol=1e-3)


def main(data, model="tiny", rows=5, *only):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    datasets.disable_progress_bars()
    manager, failed = TaskManager(include_defaults=False), 0
    manager.task_index.update(loading._own_index())
    with tempfile.TemporaryDirectory() as scratch:
        if model == "tiny":
            model, tokenizer = f"{scratch}/tiny", tiny_models.short_tokenizer()
            shape = {"vocab_size": len(tokenizer), "max_position_embeddings": 512, "initializer_range": 0.3}
            tiny_models.tiny("llama", **shape, eos_token_id=tokenizer.eos_token_id).save_pretrained(model)
            tokenizer.save_pretrained(model)
        theirs = HFLM(model, device="cpu", dtype="float32", batch_size=1)
        ours = {"name": f"hf:{model}", "dtype": "float32", "device": "cpu"}
        for number, (task, given) in enumerate(case for case in CASES if not only or case[0] in only):
            settings = dict(given)
            count = settings.pop("rows", int(rows))
            with mock.patch.object(datasets, "load_dataset", lambda *a, n=count, **k: first_rows(data, n, *a, **k)):
                try:
                    items, differences, seconds = compare(task, settings, ours, theirs, manager, f"{scratch}/{number}")
                except Exception as error:
                    items, differences, seconds = 0, [repr(error)], (0, 0)
            failed += bool(differences)
            verdict = f"{len(differences)} differ: {differences[:2]}" if differences else "equal"
            print(
                f"{task} {given}: {items} items, {seconds[0]:.1f} s against our {seconds[1]:.1f} s, {verdict}",
                flush=True,
            )
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
