"""Log-likelihoods on the packed path."""

from collections.abc import Iterator

import numpy as np
import torch

from ultracat import Reply
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.hf.tree import Tree
from ultracat_builtin.backends.hf.work import Scoring


def score(prefiller: Prefiller, batch: list[Scoring]) -> Iterator[list[tuple[Scoring, Reply]]]:
    """Yield after each pass the requests that it completed."""
    sequences = [tokens for work in batch for tokens in work.sequences]
    starts = [start for work in batch for start in work.starts]
    # A last token is predicted but never fed, so one-token options add nothing to their context.
    tree = Tree([tokens[:-1] for tokens in sequences], [start - 1 for start in starts])
    nodes = np.concatenate(tree.nodes)
    order = np.argsort(nodes, kind="stable")
    targets = np.concatenate([tokens[start:] for tokens, start in zip(sequences, starts, strict=True)])[order]
    owners = np.repeat(np.arange(len(sequences)), [len(own) for own in tree.nodes])[order]
    read, rows = np.unique(nodes[order], return_inverse=True)

    bounds = np.cumsum([0, *(len(work.sequences) for work in batch)])
    last_node = np.maximum.reduceat([own[-1] for own in tree.nodes], bounds[:-1])
    last_row = np.searchsorted(read, last_node)
    sums = np.zeros(len(sequences))
    for low, high, logits in prefiller.walk(tree, read):
        span = slice(*np.searchsorted(rows, (low, high)))
        row, token = (torch.as_tensor(v, device=logits.device) for v in (rows[span] - low, targets[span]))
        np.add.at(sums, owners[span], logits.log_softmax(-1)[row, token].cpu().numpy())
        done = np.flatnonzero((low <= last_row) & (last_row < high))
        yield [(batch[at], batch[at].reply(sums[bounds[at] : bounds[at + 1]].tolist())) for at in done]
