"""Sampling in batches, against transformers' own filters."""

import numpy as np
import pytest
import scipy.stats
import torch
import transformers

from ultracat import GenerationRequest, Sampling
from ultracat_builtin.backends.hf.sampling import next_tokens
from ultracat_builtin.backends.local.tokenized import TokenizedGeneration

LOGITS = torch.randn(40, generator=torch.Generator().manual_seed(0)) * 1.5


def generation(seed, temperature=0.8, top_p=1.0, **controls):
    request = GenerationRequest(
        "", 9, (), temperature, top_p, seed, sampling=Sampling(**controls) if controls else None
    )
    return TokenizedGeneration(request, np.array([1, 2]), "", False)


@pytest.mark.parametrize(
    ("top_p", "top_k", "min_p"), [(1, 0, 0), (0.9, 0, 0), (0.5, 0, 0), (1, 5, 0), (1, 0, 0.1), (0.8, 12, 0.02)]
)
def test_tokens_are_drawn_as_often_as_transformers_would_draw_them(top_p, top_k, min_p):
    scores = LOGITS[None] / 0.8
    filters = [transformers.MinPLogitsWarper(min_p), transformers.TopKLogitsWarper(top_k or 40)]
    for warper in (*filters, transformers.TopPLogitsWarper(top_p)):
        scores = warper(None, scores)
    expected = scores[0].double().softmax(-1).numpy() * 4000
    requests = [generation(seed, top_p=top_p, top_k=top_k, min_p=min_p) for seed in range(4000)]
    counts = np.bincount(next_tokens(requests, LOGITS.repeat(4000, 1)), minlength=40)
    assert not counts[expected == 0].any()
    common = expected >= 5
    assert scipy.stats.chisquare(counts[common], expected[common], sum_check=False).pvalue > 0.001


def test_a_token_does_not_depend_on_the_rest_of_the_batch():
    kinds = [{}, {"top_p": 0.3}, {"temperature": 0}, {"top_k": 3}, {"repetition_penalty": 2.0, "top_p": 0.6}]
    requests = [generation(seed, **kinds[seed % 5]) for seed in range(60)]
    logits = torch.randn(60, 30_000, generator=torch.Generator().manual_seed(1))
    alone = [next_tokens([one], row[None].clone())[0] for one, row in zip(requests, logits, strict=True)]
    assert next_tokens(requests, logits) == alone


@pytest.mark.parametrize("settings", [{"temperature": 1e-300}, {"top_p": 1e-300}, {"top_k": 1}, {"min_p": 1.0}])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_extreme_settings_give_the_likeliest_token(settings, dtype):
    logits = LOGITS.index_fill(0, torch.tensor([0, 39]), -torch.inf).to(dtype)
    tokens = next_tokens([generation(seed, **settings) for seed in range(50)], logits.repeat(50, 1))
    assert set(tokens) == {int(logits.argmax())}


def test_penalties_apply_to_their_own_row_alone():
    requests = [generation(0, 0), generation(0, 0, repetition_penalty=2.0), generation(0, 0, frequency_penalty=0.6)]
    for one in requests:
        one.tokens += [3, 3]
    assert next_tokens(requests, torch.tensor([2.0, 2.5, 0, 3]).repeat(3, 1)) == [3, 0, 1]
