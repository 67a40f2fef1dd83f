"""Checks the hf back end on every causal architecture of transformers that can be built small.

    python tests/perf/architectures.py [--dtype bfloat16] [NAME ...]

Log-likelihoods are compared with the model's own forward pass under eager attention, and greedy replies with
`generate`, on prompts longer than its windows. It exits with 1 if a model is neither right nor refused.
In half precision, where rounding hides faults, it checks that a model takes the same path as in float32.
"""

import argparse
import collections
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

sys.path.insert(0, str(Path(__file__).parents[1]))
from tiny_models import VARIANTS, ours, own_logprobs, own_replies, tiny
from ultracat import UserError


def outcome(model):
    try:
        logprobs, replies, limit = ours(model)
    except UserError as error:
        return "refused", str(error), None
    return "packed" if limit else "plain", f"up to {limit}" if 0 < limit < np.inf else "", (logprobs, replies)


def check(name, dtype):
    kind, settings = VARIANTS.get(name, (name, {}))
    try:
        model = tiny(kind, **settings)
        usual = model.config._attn_implementation
        model.set_attn_implementation("eager")
        expected, replies = own_logprobs(model), own_replies(model)
        model.set_attn_implementation(usual)
    except Exception as error:
        return "not built", repr(error)
    path, remark, got = outcome(model)
    if got is not None:
        gap, equal = np.abs(got[0] - expected).max(), got[1] == replies
        if not (gap < 2e-3 and equal):
            return "WRONG", f"{path}, off by {gap:.0e}, replies {'equal' if equal else 'differ'}"
    if dtype != "float32" and (half := outcome(model.to(getattr(torch, dtype))))[0] != path:
        return "WRONG" if half[0] == "packed" or path == "refused" else "differs", f"{path}, but in {dtype} {half[:2]}"
    return path, remark


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *VARIANTS])
    parser.add_argument("--dtype", default="float32")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    counts = collections.Counter()
    for name in arguments.names:
        verdict, remark = check(name, arguments.dtype)
        counts[verdict] += 1
        print(f"{name:26} {verdict:10} {' '.join(remark.split())[:150]}", flush=True)
    print(dict(counts))
    raise SystemExit(bool(counts["WRONG"]))


if __name__ == "__main__":
    main()
