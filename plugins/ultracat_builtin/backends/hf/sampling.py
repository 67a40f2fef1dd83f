"""Chooses the next token of each reply, on the device that holds the logits."""

import random
from collections import defaultdict

import torch

from ultracat import Sampling, stable_hash
from ultracat_builtin.backends.local.tokenized import TokenizedGeneration

# Rows are sampled this many logits at a time: on a CPU as many as its cache holds.
_MOST_LOGITS_CPU, _MOST_LOGITS_GPU = 2**18, 2**26
_DEFAULT_SAMPLING = Sampling()


def next_tokens(generations: list[TokenizedGeneration], logits: torch.Tensor) -> list[int]:
    """Choose a token for each generation from its row of `logits`, which may be overwritten."""
    logits = logits.float()
    alike: dict[tuple[float, float, int, float], list[int]] = defaultdict(list)
    for row, generation in enumerate(generations):
        request = generation.request
        sampling = request.sampling or _DEFAULT_SAMPLING
        if sampling.repetition_penalty != 1 or sampling.frequency_penalty or sampling.presence_penalty:
            logits[row] = _penalised(logits[row], generation, sampling)
        alike[request.temperature, request.top_p, sampling.top_k, sampling.min_p].append(row)
    best = logits.amax(-1, keepdim=True)
    if not best.isfinite().all():
        raise FloatingPointError("the logits are not finite; try another model.dtype")
    tokens: dict[int, int] = {}
    size = max(1, (_MOST_LOGITS_CPU if logits.is_cpu else _MOST_LOGITS_GPU) // logits.shape[1])
    for (temperature, top_p, top_k, min_p), all_rows in alike.items():
        for at in range(0, len(all_rows), size):
            rows = all_rows[at : at + size]
            chosen = slice(rows[0], rows[-1] + 1) if len(alike) == 1 else rows
            if temperature:
                chances = _chances(logits[chosen].sub_(best[chosen]), temperature, top_k, min_p)
                picked = _draw(chances, top_p, [_generator(generations[row]) for row in rows])
            else:
                picked = logits[chosen].max(-1).indices.tolist()
            tokens.update(zip(rows, picked, strict=True))
    return [tokens[row] for row in range(len(generations))]


def _generator(generation: TokenizedGeneration) -> random.Random:
    # The seed depends only on the request and the position, so the rest of the batch cannot change the reply.
    seed = generation.request.seed
    return random.Random(None if seed is None else stable_hash(seed, len(generation.tokens)))


def _chances(gaps: torch.Tensor, temperature: float, top_k: int, min_p: float) -> torch.Tensor:
    """Turn each token's distance from the best logit into its chance, with 1 for the likeliest."""
    # A smaller temperature would round to zero in float32.
    chances = gaps.div_(max(temperature, 1e-30)).exp_()
    if min_p:
        chances.masked_fill_(chances < min_p, 0)
    if 0 < top_k < chances.shape[1]:
        chances.masked_fill_(chances < chances.topk(top_k).values[:, -1:], 0)
    return chances


def _draw(chances: torch.Tensor, top_p: float, generators: list[random.Random]) -> list[int]:
    """Draw from each row's nucleus without sorting it.

    A token is in the nucleus if the likelier ones add up to less than `top_p`. A token that is not rules out all that
    are no likelier, and its row draws again among the rest. What is accepted has exactly the nucleus's distribution.
    """
    cumulative = chances.cumsum(-1)
    nucleus = top_p * cumulative[:, -1]
    tokens = [0] * len(generators)
    rows = list(range(len(generators)))
    while True:
        shares = torch.tensor([[generators[row].random()] for row in rows], dtype=chances.dtype, device=chances.device)
        drawn = torch.searchsorted(cumulative, shares * cumulative[:, -1:], right=True).clamp_(max=chances.shape[1] - 1)
        own = chances.gather(1, drawn)
        # Rounding can land on a token that has no chance.
        refused = own[:, 0] == 0
        if top_p < 1:
            chances.mul_(chances > own)
            refused |= (chances.sum(-1) >= nucleus) & (own[:, 0] < 1)
        for row, token in zip(rows, drawn[:, 0].tolist(), strict=True):
            tokens[row] = token
        rows = [row for row, again in zip(rows, refused.tolist(), strict=True) if again]
        if not rows:
            return tokens
        chances, nucleus = chances[refused], nucleus[refused]
        cumulative = chances.cumsum(-1)


def _penalised(scores: torch.Tensor, generation: TokenizedGeneration, sampling: Sampling) -> torch.Tensor:
    written, prompt = (
        torch.as_tensor(tokens, dtype=torch.long, device=scores.device)
        for tokens in (generation.tokens, generation.prompt)
    )
    counts = torch.zeros_like(scores).index_add_(0, written, scores.new_ones(len(written)))
    seen = (counts > 0).index_fill(0, prompt, True)
    factor = sampling.repetition_penalty
    scores = torch.where(seen, torch.where(scores > 0, scores / factor, scores * factor), scores)
    return scores - sampling.frequency_penalty * counts - sampling.presence_penalty * (counts > 0)
