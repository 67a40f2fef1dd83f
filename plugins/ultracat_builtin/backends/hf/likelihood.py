"""Log-likelihoods on the packed path."""

from collections.abc import Iterator

import numpy as np
import torch

from ultracat import Ints
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.hf.tree import PrefixTree
from ultracat_builtin.backends.local.tokenized import TokenizedLikelihood, TokenScores

_MOST_LOGPROBS_CPU, _MOST_LOGPROBS_GPU = 2**20, 2**25

Scored = list[tuple[TokenizedLikelihood, TokenScores]]


def score(prefiller: Prefiller, batch: list[TokenizedLikelihood]) -> Iterator[Scored]:
    """Yield after each pass the requests that it completed."""
    spoilt = []
    for done in _score_together(prefiller, batch):
        failed = [work for work, scored in done if np.isnan(scored.logprobs).any()]
        spoilt += failed
        yield [(work, scored) for work, scored in done if work not in failed]
    # A mask does not hide a NaN, so one request's overflow reaches the others in its pass.
    for work in spoilt:
        prefiller.release()
        yield from _score_together(prefiller, [work])


def _score_together(prefiller: Prefiller, batch: list[TokenizedLikelihood]) -> Iterator[Scored]:
    sequences = [tokens for work in batch for tokens in work.sequences]
    starts = [start for work in batch for start in work.starts]
    # A last token is predicted but never fed, so one-token options add nothing to their context.
    tree = PrefixTree([tokens[:-1] for tokens in sequences], [start - 1 for start in starts])
    nodes = np.concatenate(tree.nodes)
    order = np.argsort(nodes, kind="stable")
    targets = np.concatenate([tokens[start:] for tokens, start in zip(sequences, starts, strict=True)])[order]
    read, rows = np.unique(nodes[order], return_inverse=True)

    bounds = np.cumsum([0, *(sum(work.lengths) for work in batch)])
    last_row = np.searchsorted(read, np.maximum.reduceat(nodes, bounds[:-1]))
    top = max(work.top or 1 for work in batch)
    whole = TokenScores(np.empty(len(nodes)), np.empty((len(nodes), top), np.int64), np.empty((len(nodes), top)))
    for low, high, logits in prefiller.walk(tree, read):
        span = slice(*np.searchsorted(rows, (low, high)))
        for column, values in zip(whole, token_scores(logits, rows[span] - low, targets[span], top), strict=True):
            column[order[span]] = values
        done = np.flatnonzero((low <= last_row) & (last_row < high))
        yield [(batch[at], TokenScores._make(column[bounds[at] : bounds[at + 1]] for column in whole)) for at in done]


def token_scores(logits: torch.Tensor, rows: Ints, tokens: Ints, top: int) -> TokenScores:
    """Look up the log-probability of each token, and the `top` likeliest tokens, in that token's row of `logits`.

    `rows` ascends. The float32 log-probabilities of only a few rows exist at a time.
    """
    size = max(1, (_MOST_LOGPROBS_CPU if logits.is_cpu else _MOST_LOGPROBS_GPU) // logits.shape[1])
    all_rows, all_tokens = (
        torch.as_tensor(values, dtype=torch.long, device=logits.device) for values in (rows, tokens)
    )
    parts = []
    for first in range(0, max(1, len(logits)), size):
        span = slice(*np.searchsorted(rows, (first, first + size)))
        row = all_rows[span] - first
        logprobs = logits[first : first + size].log_softmax(-1, dtype=torch.float32)
        values, ids = logprobs.topk(top) if top > 1 else logprobs.max(-1, keepdim=True)
        parts.append((logprobs[row, all_tokens[span]], ids[row], values[row]))
    own, ids, values = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
    return TokenScores(own.double().numpy(), ids.numpy(), values.numpy())
