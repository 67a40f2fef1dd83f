"""Tokenizes requests: applies the chat template, adds one BOS, joins the options on, and checks the length."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ultracat import (
    GenerationRequest,
    Ints,
    LikelihoodRequest,
    Message,
    PromptTooLongError,
    Request,
    RequestError,
    UserError,
    images_of,
)
from ultracat_builtin.backends.local.checkpoint import Checkpoint
from ultracat_builtin.backends.local.tokenized import (
    ImagePrompt,
    TokenizedGeneration,
    TokenizedLikelihood,
    shared_length,
)
from ultracat_builtin.backends.local.tool_template import ToolTemplate, calls_in, system_in_first_turn

# To save time, options are tokenized after only this much of the context, if its last tokens come out the same.
_TAIL_CHARACTERS = 256
_TAIL_TOKENS = 8
# The quick check of length allows this much for the chat template's own text.
_TEMPLATE_BYTES = 4096
# A text with this many characters for each place in the window is refused without being tokenised.
_MOST_CHARACTERS = 128
_REPLY = "the answer (see max_tokens)"
# A model with no limit on its context scores a whole text in windows of this length, as in lm-eval.
_ROLLING_TOKENS = 2048
_SYSTEM_PROBE = "A rule that the template must keep"
_OPEN_REASONING = re.compile(r"<think>\s*\Z")


class Encoder:
    def __init__(self, checkpoint: Checkpoint, window: int | None) -> None:
        self._tokenizer = tokenizer = checkpoint.tokenizer
        self._options = options = checkpoint.options
        self._vision = checkpoint.vision
        self._vocabulary = checkpoint.vocabulary
        self.name = functools.cache(self._name)
        self._window = window
        self._start = _start_tokens(tokenizer, options.bos)
        # This token stands for an empty context.
        self._empty_context = [
            next(one for one in (tokenizer.bos_token_id, tokenizer.eos_token_id, 0) if one is not None)
        ]

    @functools.cached_property
    def tool_template(self) -> ToolTemplate:
        return ToolTemplate(self._options.name, self._tokenizer, self._chat)

    def generation(self, request: GenerationRequest, token_ids: Sequence[int] = ()) -> TokenizedGeneration:
        ends = request.sampling.stop_token_ids if request.sampling else ()
        for where, ids in (("the prompt", token_ids), ("stop_token_ids", ends)):
            if max(ids, default=0) >= self._vocabulary:
                raise RequestError(f"token id {max(ids)} in {where} is outside the vocabulary of {self._vocabulary:,}")
        text = "" if token_ids else self._text(request)
        tokens = list(token_ids) or self._with_start_tokens(self._encode([text])[0]) or self._empty_context
        image_prompt = self._image_prompt(request, text)
        request = self._with_room(request, len(tokens))
        if request.tools:
            # A stop could cut a call short. The stops are applied once the calls have been read.
            request = replace(request, stop=())
        cut = self._excess(len(tokens), request.max_tokens, request.cut_left and not image_prompt, _REPLY)
        # A template that opens the reasoning block has written the reply's first words.
        opening = None if isinstance(request.prompt, str) else _OPEN_REASONING.search(text[-20:])
        return TokenizedGeneration(
            request, _array(tokens[cut:]), opening[0] if opening else "", bool(cut), image_prompt=image_prompt
        )

    def likelihood(self, request: LikelihoodRequest) -> TokenizedLikelihood:
        text = self._text(request)
        context, wholes = self._joined(text, request.options)
        # Where a token spans the join, all options are scored from before it, so they stay comparable.
        start = min(min(shared_length(context, whole), len(whole) - 1) for whole in wholes)
        if start < 1:
            if not all(map(len, wholes)):
                raise RequestError("an empty option after an empty prompt has no likelihood")
            start, wholes = 1, [np.concatenate([_array(self._empty_context), whole]) for whole in wholes]
        # The last token is only predicted, so it takes no place in the window.
        image_prompt = self._image_prompt(request, text)
        cuts = [self._excess(start, len(whole) - start - 1, request.cut_left and not image_prompt) for whole in wholes]
        sequences = [whole[cut:] for whole, cut in zip(wholes, cuts, strict=True)]
        return TokenizedLikelihood(sequences, [start - cut for cut in cuts], any(cuts), image_prompt=image_prompt)

    def rolling(self, text: str, margin: int) -> TokenizedLikelihood:
        """Cut a text into lm-eval's windows, which score each token once. The last reaches back to be a full one."""
        if self._options.bos is None and not text.startswith(self.decode(self._empty_context)):
            tokens = self._tokenizer(text, verbose=False)["input_ids"]
        else:
            tokens = self._with_start_tokens(self._encode([text])[0])
        # As in lm-eval, a BOS that the tokenizer adds is scored too, after the token for an empty context.
        whole = _array(self._empty_context + tokens)
        span = max(1, self._window - margin) if self._window else _ROLLING_TOKENS
        sequences, starts = [], []
        for first in range(1, len(whole), span):
            end = min(first + span, len(whole))
            begin = max(0, end - span - 1)
            sequences.append(whole[begin:end])
            starts.append(first - begin)
        return TokenizedLikelihood(sequences, starts)

    def fitted(self, request: GenerationRequest, prompt: int) -> GenerationRequest:
        """Fit the request to a prompt with images, which is `prompt` tokens long. Such a prompt is never cut."""
        request = self._with_room(request, prompt)
        self._excess(prompt, request.max_tokens, False, _REPLY)
        return request

    def check_length(self, prompt: int, after: int) -> None:
        self._excess(prompt, after, cut_left=False)

    def check_fit(self, request: Request) -> None:
        if isinstance(request, LikelihoodRequest) and request.rolling:
            return
        prompt = self._options.with_system(request.prompt)
        texts = [prompt] if isinstance(prompt, str) else [message.text for message in prompt]
        # No token is shorter than a byte, so most prompts pass without being tokenized.
        most = sum(len(text.encode()) for text in texts) + (8 if isinstance(prompt, str) else _TEMPLATE_BYTES)
        if isinstance(request, GenerationRequest):
            if request.tools or (self._window and most + request.max_tokens > self._window):
                self.generation(request)
        elif self._window and most + max(len(option.encode()) for option in request.options) > self._window:
            self.likelihood(request)

    def decode(self, tokens: Sequence[int]) -> str:
        # Special tokens stay, as some models mark their reasoning with them.
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def offsets(self, tokens: Sequence[int], skip_bos: bool) -> Iterator[int]:
        """Yield the offset of each token in the decoded text. Tokens that share a character have the same offset."""
        offset, pending = 0, []
        for place, token in enumerate(tokens):
            yield offset
            if not (skip_bos and [token] == self._start[place : place + 1]):
                pending.append(token)
                text = self._piece(pending) if place else self.decode(pending)
                if not text.endswith("\ufffd") or len(pending) > 8:
                    offset, pending = offset + len(text), []

    def _name(self, token: int) -> str:
        """Return the token's text, or its id if it is only part of a character, since such parts all decode alike."""
        text = self._piece([token])
        return f"token_id:{token}" if not text or "\ufffd" in text else text

    def _piece(self, tokens: list[int]) -> str:
        return self.decode(self._empty_context + tokens).removeprefix(self.decode(self._empty_context))

    def _with_room(self, request: GenerationRequest, prompt: int) -> GenerationRequest:
        if not ((request.fit_reply or request.open_ended) and self._window):
            return request
        return replace(request, max_tokens=min(request.max_tokens, max(1, self._window - prompt)))

    def _image_prompt(self, request: Request, text: str) -> ImagePrompt | None:
        if not (images := images_of(request.prompt)):
            return None
        tokens = self._encode([text])[0]
        started = self._with_start_tokens(tokens)
        return ImagePrompt(images, self.decode(started[: len(started) - len(tokens)]) + text, _array(started))

    def _excess(self, prompt: int, after: int, cut_left: bool, what: str = "an option") -> int:
        excess = max(0, prompt + after - self._window) if self._window else 0
        if excess and (not cut_left or excess >= prompt):
            raise PromptTooLongError(
                f"its {prompt:,} tokens and {after:,} for {what} do not fit in the model's context of {self._window:,}"
            )
        return excess

    def _text(self, request: Request) -> str:
        text = self._rendered(request)
        if self._window and len(text) > _MOST_CHARACTERS * self._window and not request.cut_left:
            raise PromptTooLongError(
                f"its {len(text):,} characters do not fit in the model's context of {self._window:,} tokens"
            )
        return text

    def _rendered(self, request: Request) -> str:
        prompt = self._options.with_system(request.prompt)
        tools = request.tools if isinstance(request, GenerationRequest) else ()
        if isinstance(prompt, str):
            if tools:
                raise UserError("tools need a prompt of messages, and this one is plain text")
            return prompt
        if tools or calls_in(prompt):
            return self.tool_template.render(prompt, tools)
        if prompt[0].role == "system" and not self._takes_system:
            prompt = system_in_first_turn(prompt)
        return self._chat(prompt)

    @functools.cached_property
    def _takes_system(self) -> bool:
        """Tell whether the template keeps a system message. Some refuse it, and some silently drop it."""
        try:
            return _SYSTEM_PROBE in self._chat((Message("system", _SYSTEM_PROBE), Message("user", "Hello")))
        except UserError:
            return False

    def _chat(self, prompt: tuple[Message, ...], fields: Sequence[dict[str, Any]] = (), **arguments: Any) -> str:
        """Apply the chat template. `fields` holds further entries for each message, such as its tool calls."""
        images, vision = images_of(prompt), self._vision
        if images and vision is None:
            raise UserError(f"'{self._options.name}' takes no images")
        messages = [
            {"role": message.role, "content": vision.content(message, bool(images)) if vision else message.text, **more}
            for message, more in zip(prompt, fields or [{}] * len(prompt), strict=True)
        ]
        text = self._templated(messages, arguments)
        for at, message in enumerate(prompt):
            if message.images:
                texts = [part for part in messages[at]["content"] if part["type"] == "text"]
                bare = {"role": message.role, "content": texts or [{"type": "text", "text": ""}]}
                if text == self._templated([*messages[:at], bare, *messages[at + 1 :]], arguments):
                    raise UserError(f"the chat template of {self._options.name} drops a {message.role}'s images")
        return text

    def _templated(self, messages: list[dict[str, Any]], arguments: dict[str, Any]) -> str:
        arguments = {"add_generation_prompt": True, **self._options.chat_template_args, **arguments}
        try:
            return str(self._tokenizer.apply_chat_template(messages, tokenize=False, **arguments))
        except Exception as error:
            raise UserError(f"the chat template of {self._options.name} failed: {error}") from error

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return list(self._tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])

    def _with_start_tokens(self, tokens: list[int]) -> list[int]:
        """Make the tokens start with exactly one BOS, whether or not the template wrote it."""
        return tokens if tokens[: len(self._start)] == self._start else self._start + tokens

    def _joined(self, text: str, options: tuple[str, ...]) -> tuple[Ints, list[Ints]]:
        """Return the tokens of the context, and those of the context with each option."""
        if len(text) > 2 * _TAIL_CHARACTERS:
            tail = text[-_TAIL_CHARACTERS:]
            tokens, alone, *joined = self._encode([text, tail, *(tail + option for option in options)])
            context, kept = _array(self._with_start_tokens(tokens)), len(alone) - _TAIL_TOKENS
            same_end = kept > _TAIL_TOKENS and alone[-2 * _TAIL_TOKENS :] == tokens[-2 * _TAIL_TOKENS :]
            if same_end and all(whole[:kept] == alone[:kept] for whole in joined):
                return context, [np.concatenate([context[:-_TAIL_TOKENS], _array(w[kept:])]) for w in joined]
        encoded = self._encode([text, *(text + option for option in options)])
        context, *wholes = (_array(self._with_start_tokens(tokens)) for tokens in encoded)
        return context, wholes


def _start_tokens(tokenizer: Any, bos: bool | None) -> list[int]:
    """Return what the tokenizer puts before a text. That is usually BOS or nothing, but GLM has two other tokens."""
    whole, bare = (tokenizer("a", add_special_tokens=special)["input_ids"] for special in (True, False))
    own = list(whole[: whole.index(bare[0])]) if bare else []
    if bos and not own and tokenizer.bos_token_id is not None:
        return [tokenizer.bos_token_id]
    return [] if bos is False else own


def _array(tokens: list[int]) -> Ints:
    return np.array(tokens, np.int32)
