"""Runs tokenized requests on vLLM's asynchronous engine, where they all share one continuous batch."""

import asyncio
import contextlib
import dataclasses
import itertools
import logging
import os
from typing import Any

import numpy as np

from ultracat import Ints, PromptTooLongError, Reply, RequestError, Sampling, TransientError, UserError
from ultracat_builtin.backends.local.checkpoint import SavedCheckpoint
from ultracat_builtin.backends.local.engine import InferenceEngine
from ultracat_builtin.backends.local.tokenized import ImagePrompt, TokenizedGeneration, TokenizedLikelihood, TokenScores
from ultracat_builtin.backends.local.vision import decoded
from ultracat_builtin.backends.vllm.lora import ADVICE, lora_of
from ultracat_builtin.backends.vllm.machine import lacks_bfloat16, track_shared_files
from ultracat_builtin.backends.vllm.options import VllmOptions

log = logging.getLogger("ultracat")

_ENVIRONMENT = {
    # A fork would copy this process's threads and sockets.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_NO_USAGE_STATS": "1",
}
# The probe must be longer than any block of the prefix cache.
_PROBE_TOKENS = 1200
# These stay within vLLM's limits for one request. StopChecker applies all stops afterwards.
_MOST_STOPS, _MOST_LAST_TOKENS = 4, 128


class VllmEngine(InferenceEngine):
    def __init__(self, options: VllmOptions, gpus: list[str]) -> None:
        self.saved = checkpoint = SavedCheckpoint(options)
        self._options = options
        # vLLM keeps the last place of its context for a generated token, even when it only scores.
        requested = options.max_length + 1 if options.max_length else None
        self._length = min(filter(None, (requested, checkpoint.own_window)), default=None)
        window = self._length - 1 if self._length else None
        dtype = options.dtype or checkpoint.own_dtype
        # The identity is needed before vLLM chooses a type, so its choice is foreseen here and checked in `load`.
        if dtype == "bfloat16" and not options.dtype and lacks_bfloat16(gpus):
            dtype = "float16"
        super().__init__(checkpoint, dtype, window, concurrency=1024)
        self._lora = lora_of(checkpoint)
        self._with_adapter: dict[str, Any] = {}
        self.llm: Any = None
        self.scores_from_cache = False
        self.cached_tokens = 0
        self._numbers = itertools.count()
        # Decoded images are large, and wait here rather than in vLLM's queue.
        self._image_slots = asyncio.Semaphore(64)

    async def load(self, gpus: int) -> None:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from vllm import AsyncEngineArgs
        from vllm.v1.engine.async_llm import AsyncLLM

        options, source = self._options, self.saved.source
        # vLLM needs a tokenizer only to find stops, and complains about one in a folder that holds no model.
        tokenizer_source = (
            source if source.file("tokenizer_config.json") and not options.tokenizer else self.saved.tokenizer_source
        )
        arguments = {
            "model": source.path,
            "revision": source.revision,
            "tokenizer": tokenizer_source.path,
            "tokenizer_revision": tokenizer_source.revision,
            **({"enable_lora": True, "max_lora_rank": self._lora.rank} if self._lora else {}),
            # Left to itself, vLLM would halve the precision of a float32 checkpoint.
            "dtype": self.dtype if options.dtype or self.dtype == "float32" else "auto",
            "max_model_len": self._length,
            "trust_remote_code": options.trust_remote_code,
            "gpu_memory_utilization": options.gpu_memory_utilization,
            "tensor_parallel_size": max(1, gpus),
            # Under Ray too, an engine's GPUs are those of its own process.
            "distributed_executor_backend": "mp" if gpus > 1 else None,
            "enable_prefix_caching": True,
            "generation_config": "vllm",
            "disable_log_stats": True,
            **options.engine_args,
        }
        if self.saved.overrides:
            arguments["hf_overrides"] = options.engine_args.get("hf_overrides", {}) | self.saved.overrides
        given = {name: value for name, value in arguments.items() if value is not None}
        self.llm = AsyncLLM.from_engine_args(AsyncEngineArgs(**given))
        track_shared_files()
        if (chosen := str(self.llm.model_config.dtype).removeprefix("torch.")) != self.dtype:
            raise UserError(f"vLLM runs this model in {chosen}, not in {self.dtype}. Give --set model.dtype={chosen}")
        await self._load_adapter()
        self.scores_from_cache = await self._cache_agrees()
        if not self.scores_from_cache:
            log.warning("This vLLM cannot score from its prefix cache, so options of several tokens will be slower.")

    def healthy(self) -> bool:
        return not self.llm.errored

    async def close(self) -> None:
        if self.llm is not None:
            self.llm.shutdown()

    async def complete(self, work: TokenizedGeneration) -> Reply:
        request = work.request
        output = await self._generate(work, request.stop[:_MOST_STOPS])
        reply = self.stop_checker.reply(work)
        if reply.cut_off and output.outputs[0].finish_reason == "stop":
            # vLLM met a stop that does not count, such as one inside the reasoning.
            output = await self._generate(work, ())
            reply = self.stop_checker.reply(work)
        if work.image_prompt:
            # vLLM would silently shorten the reply to the room that the images leave, so the length is checked.
            self.encoder.fitted(request, len(output.prompt_token_ids))
            reply = dataclasses.replace(reply, prompt_tokens=len(output.prompt_token_ids))
        return reply

    async def _generate(self, work: TokenizedGeneration, stops: tuple[str, ...]) -> Any:
        request = work.request
        sampling = dataclasses.asdict(request.sampling or Sampling())
        # We pass our own end tokens, so that hf and vllm end a reply in the same way.
        sampling |= {"ignore_eos": True, "stop_token_ids": list(self.stop_checker.ends(request))}
        output = await self._run(
            work.prompt,
            work.image_prompt,
            max_tokens=request.max_tokens,
            temperature=request.temperature,
            top_p=request.top_p,
            seed=request.seed,
            stop=list(stops),
            detokenize=bool(stops),
            skip_special_tokens=False,
            spaces_between_special_tokens=False,
            **sampling,
        )
        work.tokens = list(output.outputs[0].token_ids)
        return output

    async def score(self, work: TokenizedLikelihood) -> TokenScores:
        if work.top is not None:
            [tokens], [start] = work.sequences, work.starts
            output = await self._run(tokens, work.image_prompt, **self._prompt_scoring(work, start, work.top or 1))
            return _scored(output.prompt_logprobs[start - len(tokens) :], tokens[start:].tolist(), work.top or 1)
        # Options that differ only in their last token, as letters do, are one step of generation.
        groups: dict[tuple[bytes, int], list[Ints]] = {}
        keys = [(tokens[:-1].tobytes(), start) for tokens, start in zip(work.sequences, work.starts, strict=True)]
        for key, tokens in zip(keys, work.sequences, strict=True):
            groups.setdefault(key, []).append(tokens)
        each = await asyncio.gather(*(self._places(work, group, start) for (_, start), group in groups.items()))
        places = dict(zip(groups, each, strict=True))
        targets = [token for tokens, key in zip(work.sequences, keys, strict=True) for token in tokens[key[1] :]]
        return _scored([place for key in keys for place in places[key]], list(map(int, targets)), 1)

    async def _places(self, work: TokenizedLikelihood, sequences: list[Ints], start: int) -> list[Any]:
        """Return vLLM's scores at each position from `start` on, for sequences that differ only in the last token."""
        fed = sequences[0][:-1]
        inner = self._prompt_scoring(work, start, 1) if start < len(fed) else {}
        lasts = sorted({int(tokens[-1]) for tokens in sequences})
        output = await self._run(fed, work.image_prompt, logprob_token_ids=lasts[:_MOST_LAST_TOKENS], **inner)
        last = dict(output.outputs[0].logprobs[0])
        for at in range(_MOST_LAST_TOKENS, len(lasts), _MOST_LAST_TOKENS):
            more = await self._run(fed, work.image_prompt, logprob_token_ids=lasts[at : at + _MOST_LAST_TOKENS])
            last |= more.outputs[0].logprobs[0]
        if work.image_prompt:
            work.image_tokens = len(output.prompt_token_ids) - len(fed)
        # Positions are counted from the end, since images lengthen what comes before.
        return [*(output.prompt_logprobs[start - len(fed) :] if inner else ()), last]

    def _prompt_scoring(self, work: TokenizedLikelihood, start: int, top: int) -> dict[str, Any]:
        # Scoring a prompt bypasses the cache, unless vLLM knows which part needs no scores.
        cached = {"prompt_logprob_start": start - 1, "skip_reading_prefix_cache": False}
        return {"prompt_logprobs": top, **(cached if self.scores_from_cache and not work.image_prompt else {})}

    def _probe(self) -> TokenizedLikelihood:
        length = min(_PROBE_TOKENS, self.info.window or _PROBE_TOKENS)
        tokens = np.random.default_rng(0).integers(8, len(self.checkpoint.tokenizer) // 2, length, np.int32)
        return TokenizedLikelihood([tokens], [max(1, length - 16)])

    async def _load_adapter(self) -> None:
        """Load the adapter, and check that it has an effect: vLLM silently skips weights with unknown names."""
        if self._lora is None:
            return
        from vllm.lora.request import LoRARequest

        bare = await self.score(self._probe())
        request = LoRARequest("adapter", 1, str(self._lora.folder))
        try:
            await self.llm.add_lora(request)
        except Exception as error:
            raise UserError(f"vLLM cannot load the adapter {self._lora.folder}: {error}\n{ADVICE}") from error
        self._with_adapter = {"lora_request": request}
        if np.allclose((await self.score(self._probe())).logprobs, bare.logprobs, rtol=0, atol=1e-5):
            raise UserError(f"the adapter {self._lora.folder} changes nothing in vLLM. {ADVICE}")

    async def _cache_agrees(self) -> bool:
        """Score one text with and without the cache. Some versions give wrong scores from it."""
        work = self._probe()
        expected = await self.score(work)
        self.scores_from_cache = True
        try:
            cached = await self.score(work)
        except (RequestError, LookupError, TypeError, ValueError):
            return False
        return bool(np.abs(cached.logprobs - expected.logprobs).mean() < (1e-2 if self.dtype == "float32" else 0.25))

    async def _run(self, tokens: Ints, image_prompt: ImagePrompt | None, **settings: Any) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        settings = {"max_tokens": 1, "temperature": 0, "detokenize": False, **settings}
        try:
            parameters = SamplingParams(output_kind=RequestOutputKind.FINAL_ONLY, **settings)
            async with self._image_slots if image_prompt else contextlib.nullcontext():
                prompt = await self._input(tokens, image_prompt)
                stream = self.llm.generate(prompt, parameters, str(next(self._numbers)), **self._with_adapter)
                output = [one async for one in stream][-1]
        except RequestError:
            raise
        except Exception as error:
            message = f"vLLM failed with {type(error).__name__}: {error.__cause__ or error}"
            if not self.healthy():
                raise UserError(message) from error
            if "maximum model length" in message:
                raise PromptTooLongError(message) from error
            raise RequestError(message) from error
        if (reason := output.outputs[0].finish_reason) not in ("stop", "length"):
            raise TransientError(f"vLLM gave up on the reply ({reason})")
        self.cached_tokens += output.num_cached_tokens or 0
        return output

    async def _input(self, tokens: Ints, image_prompt: ImagePrompt | None) -> Any:
        from vllm.inputs import tokens_input

        if image_prompt is None:
            return tokens_input(tokens.tolist())
        pictures = await asyncio.to_thread(decoded, image_prompt.images)
        # vLLM's own processor expands the image placeholders.
        prompt = {"prompt_token_ids": tokens.tolist(), "multi_modal_data": {"image": pictures}}
        return (await self.llm.renderer.render_cmpl_async([prompt]))[0]


def _scored(places: list[Any], tokens: list[int], top: int) -> TokenScores:
    """Convert vLLM's scores. Each of `places` holds the token that was asked for, and `top` or more of the best."""
    ranked = [sorted(place, key=lambda token: -place[token].logprob)[:top] for place in places]
    return TokenScores(
        np.array([place[token].logprob for place, token in zip(places, tokens, strict=True)]),
        np.array(ranked),
        np.array([[place[token].logprob for token in best] for place, best in zip(places, ranked, strict=True)]),
    )
