"""The plain path: the model's own forward pass and `generate`, for what the packed path cannot compute exactly."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import transformers

from ultracat import Ints
from ultracat_builtin.backends.hf import images
from ultracat_builtin.backends.hf.budget import MOST_LOGITS
from ultracat_builtin.backends.hf.likelihood import token_scores
from ultracat_builtin.backends.local.tokenized import TokenizedLikelihood, TokenScores


def score(
    model: Any, batch: list[TokenizedLikelihood], batch_tokens: int, limit: float
) -> Iterator[list[tuple[TokenizedLikelihood, TokenScores]]]:
    """Yield after each pass the requests that it completed. A request with images must come alone.

    Rows are padded on the right, where a causal model cannot see the padding, but never past `limit`.
    """
    # Options that differ only in their last token share one row.
    options: dict[bytes, list[tuple[TokenizedLikelihood, int]]] = defaultdict(list)
    rows: dict[bytes, Ints] = {}
    skipped: dict[bytes, int] = {}
    for work in batch:
        for index, (tokens, start) in enumerate(zip(work.sequences, work.starts, strict=True)):
            key = tokens[:-1].tobytes()
            options[key].append((work, index))
            rows[key], skipped[key] = tokens[:-1], min(start - 1, skipped.get(key, start))
    most_kept = MOST_LOGITS // model.get_input_embeddings().weight.shape[0]
    keys = sorted(rows, key=len)
    parts: dict[TokenizedLikelihood, dict[int, TokenScores]] = defaultdict(dict)
    while keys:
        group = [keys.pop()]
        length, first = len(rows[group[0]]), skipped[group[0]]
        while keys and not batch[0].inputs and not len(rows[keys[-1]]) <= limit < length:
            kept = length - min(first, skipped[keys[-1]])
            if (len(group) + 1) * length > batch_tokens or (len(group) + 1) * kept > most_kept:
                break
            group.append(keys.pop())
            first = length - kept
        done = []
        for key, found in zip(group, logits(model, [rows[key] for key in group], first, batch[0].inputs), strict=True):
            for work, index in options[key]:
                tokens, start = work.sequences[index], work.starts[index]
                own = found[start - 1 - first : len(tokens) - 1 - first]
                parts[work][index] = token_scores(own, np.arange(len(own)), tokens[start:], work.top or 1)
                if len(parts[work]) == len(work.sequences):
                    columns = zip(*(part for _, part in sorted(parts.pop(work).items())), strict=True)
                    done.append((work, TokenScores._make(map(np.concatenate, columns))))
        yield done


def logits(model: Any, rows: list[Ints], skipped: int = 0, inputs: dict[str, Any] | None = None) -> torch.Tensor:
    """Return each row's logits at every position except the first `skipped`."""
    tensors = [torch.as_tensor(row, dtype=torch.long, device=model.device) for row in rows]
    padded = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    kept = padded.shape[1] - skipped
    fewer = {"logits_to_keep": kept} if "logits_to_keep" in inspect.signature(model.forward).parameters else {}
    seen = images.arguments(inputs or {}, padded.shape[1], model)
    found: torch.Tensor = model(input_ids=padded, use_cache=False, **fewer, **seen).logits
    return found[:, -kept:]


def extend(
    model: Any, rows: list[Ints], steps: int, choose: Callable[[torch.Tensor], list[int] | None], seen: dict[str, Any]
) -> None:
    """Run `generate` on rows that are padded on the left. `choose` gives each step's tokens, or None to stop."""
    ended = False

    def force(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        nonlocal ended
        # On a GPU, `generate` may take one more step before it looks at the stopping criteria.
        tokens = None if ended else choose(scores)
        ended = tokens is None
        chosen = torch.tensor(tokens or [0] * len(rows), device=scores.device)
        return torch.zeros_like(scores).scatter_(1, chosen[:, None], 1)

    def stop(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.full((len(rows),), ended, device=tokens.device)

    length = max(map(len, rows))
    padded = np.stack([np.pad(row, (length - len(row), 0), mode="edge") for row in rows])
    real = np.arange(length) >= np.array([[length - len(row)] for row in rows])
    model.generate(
        torch.as_tensor(padded, dtype=torch.long, device=model.device),
        attention_mask=torch.as_tensor(real, dtype=torch.long, device=model.device),
        max_new_tokens=steps,
        logits_processor=transformers.LogitsProcessorList([force]),
        stopping_criteria=transformers.StoppingCriteriaList([stop]),
        **seen,
    )
