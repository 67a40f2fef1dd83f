"""Turns requests into tokens: chat template, one BOS, the join of context and option, and the window."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ultracat import (
    GenerationRequest,
    Ints,
    LikelihoodRequest,
    Prompt,
    PromptTooLongError,
    Request,
    RequestError,
    UserError,
)
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.tree import shared_length
from ultracat_builtin.backends.hf.work import Generation, Scoring

# Options are tokenised after this much of the context, if its last tokens then come out the same.
_TAIL_CHARACTERS = 256
_TAIL_TOKENS = 8
# More than a chat template's own text, which a quick check of length does not see.
_TEMPLATE_BYTES = 4096
_OPEN_REASONING = re.compile(r"<think>\s*\Z")


class Encoder:
    def __init__(self, tokenizer: Any, options: HuggingFace, window: int | None) -> None:
        self._tokenizer = tokenizer
        self._options = options
        self._window = window
        bos = tokenizer.bos_token_id
        wanted = tokenizer("a")["input_ids"][0] == bos if options.bos is None else options.bos
        self._bos: list[int] = [bos] if wanted and bos is not None else []

    def generation(self, request: GenerationRequest) -> Generation:
        text = self._text(request.prompt)
        tokens = self._started(self._encode([text])[0])
        cut = self._excess(len(tokens), request.max_tokens, request.cut_left)
        # A template that opens the reasoning block has written the reply's first words.
        opening = None if isinstance(request.prompt, str) else _OPEN_REASONING.search(text[-20:])
        return Generation(request, _array(tokens[cut:]), opening[0] if opening else "", bool(cut))

    def scoring(self, request: LikelihoodRequest) -> Scoring:
        text = self._text(request.prompt)
        context, wholes = self._joined(text, request.options)
        # Where a token spans the join, all options are scored from before it, so they stay comparable.
        start = min(min(shared_length(context, whole), len(whole) - 1) for whole in wholes)
        if start < 1:
            lead = _array([self._tokenizer.bos_token_id or self._tokenizer.eos_token_id or 0])
            start, wholes = 1, [np.concatenate([lead, whole]) for whole in wholes]
        # The last token is only predicted, so it takes no place in the window.
        cuts = [self._excess(start, len(whole) - start - 1, request.cut_left) for whole in wholes]
        sequences = [whole[cut:] for whole, cut in zip(wholes, cuts, strict=True)]
        return Scoring(sequences, [start - cut for cut in cuts], any(cuts))

    def check_fit(self, request: Request) -> None:
        prompt = self._options.with_system(request.prompt)
        texts = [prompt] if isinstance(prompt, str) else [str(message.content) for message in prompt]
        # No token is shorter than a byte, which spares most questions the tokenizer.
        most = sum(len(text.encode()) for text in texts) + (8 if isinstance(prompt, str) else _TEMPLATE_BYTES)
        if isinstance(request, GenerationRequest):
            if self._window and most + request.max_tokens > self._window:
                self.generation(request)
        elif self._window and most + max(len(option.encode()) for option in request.options) > self._window:
            self.scoring(request)

    def decode(self, tokens: Sequence[int]) -> str:
        # Special tokens stay, as some models mark their reasoning with them.
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _excess(self, prompt: int, after: int, cut_left: bool) -> int:
        excess = max(0, prompt + after - self._window) if self._window else 0
        if excess and (not cut_left or excess >= prompt):
            raise PromptTooLongError(
                f"its {prompt:,} tokens and {after:,} for the answer (see max_tokens) "
                f"do not fit in the model's context of {self._window:,}"
            )
        return excess

    def _text(self, prompt: Prompt) -> str:
        prompt = self._options.with_system(prompt)
        if isinstance(prompt, str):
            return prompt
        if not all(isinstance(message.content, str) for message in prompt):
            raise RequestError("the hf back end takes no images")
        messages = [{"role": message.role, "content": message.content} for message in prompt]
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, **self._options.chat_template_args
                )
            )
        except Exception as error:
            raise UserError(f"the chat template of {self._options.name} failed: {error}") from error

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return list(self._tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])

    def _started(self, tokens: list[int]) -> list[int]:
        """With exactly one BOS, whether or not the template wrote it."""
        return tokens if tokens[:1] == self._bos else self._bos + tokens

    def _joined(self, text: str, options: tuple[str, ...]) -> tuple[Ints, list[Ints]]:
        """The tokens of the context, and of the context with each option."""
        if len(text) > 2 * _TAIL_CHARACTERS:
            tail = text[-_TAIL_CHARACTERS:]
            tokens, alone, *joined = self._encode([text, tail, *(tail + option for option in options)])
            context, kept = _array(self._started(tokens)), len(alone) - _TAIL_TOKENS
            same_end = kept > _TAIL_TOKENS and alone[-2 * _TAIL_TOKENS :] == tokens[-2 * _TAIL_TOKENS :]
            if same_end and all(whole[:kept] == alone[:kept] for whole in joined):
                return context, [np.concatenate([context[:-_TAIL_TOKENS], _array(w[kept:])]) for w in joined]
        encoded = self._encode([text, *(text + option for option in options)])
        context, *wholes = (_array(self._started(tokens)) for tokens in encoded)
        return context, wholes


def _array(tokens: list[int]) -> Ints:
    return np.array(tokens, np.int32)
