"""The model's own forward pass and cache, for architectures that the packed path cannot serve."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
import transformers

from ultracat import Ints, Reply
from ultracat_builtin.backends.hf.work import Finisher, Generation, Scoring


def score(model: Any, work: Scoring, batch_tokens: int) -> Reply:
    """Options of one length, or padded on the right, where a causal model cannot see the padding."""
    # Options that differ only in their last token share one row.
    inputs = {tokens[:-1].tobytes(): tokens[:-1] for tokens in work.sequences}
    keys = sorted(inputs, key=len, reverse=True)
    sums = [0.0] * len(work.sequences)
    for group in _batches(keys, max(1, batch_tokens // len(inputs[keys[0]]))):
        skipped = min(work.starts) - 1
        logprobs = _logprobs(model, [inputs[key] for key in group], skipped)
        for index, (tokens, start) in enumerate(zip(work.sequences, work.starts, strict=True)):
            if (key := tokens[:-1].tobytes()) in group:
                places = range(start - 1 - skipped, len(tokens) - 1 - skipped)
                sums[index] = float(logprobs[group.index(key), places, tokens[start:].tolist()].double().sum())
    return work.reply(sums)


def _batches(keys: list[bytes], size: int) -> Iterator[list[bytes]]:
    return (keys[at : at + size] for at in range(0, len(keys), size))


def _logprobs(model: Any, rows: list[Ints], skipped: int) -> torch.Tensor:
    """After every position but the first `skipped`."""
    tensors = [torch.as_tensor(row, dtype=torch.long, device=model.device) for row in rows]
    padded = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    kept = padded.shape[1] - skipped
    fewer = {"logits_to_keep": kept} if "logits_to_keep" in inspect.signature(model.forward).parameters else {}
    logits: torch.Tensor = model(input_ids=padded, use_cache=False, **fewer).logits
    return logits[:, -kept:].float().log_softmax(-1)


def generate(model: Any, work: Generation, finisher: Finisher) -> Reply:
    """One reply, by `generate`, with our own choice of tokens and our own ending."""
    replies: list[Reply] = []

    def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        if not logits.max().isfinite():
            raise FloatingPointError("the logits are not finite; try another model.dtype")
        token = work.sample(logits[0]) if work.request.temperature else int(logits.argmax())
        if not replies and (reply := finisher.add(work, token)):
            replies.append(reply)
        return torch.zeros_like(logits).index_fill_(1, torch.tensor([token], device=logits.device), 1)

    def ended(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([bool(replies)], device=tokens.device)

    prompt = torch.as_tensor(work.prompt, dtype=torch.long, device=model.device)[None]
    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=work.request.max_tokens,
        logits_processor=transformers.LogitsProcessorList([choose]),
        stopping_criteria=transformers.StoppingCriteriaList([ended]),
    )
    return replies[0]
