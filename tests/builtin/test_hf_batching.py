"""How the hf back end shares work between requests, and what it does when memory runs out."""

import asyncio
import functools
from collections import deque

import accelerate
import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode

from tiny_models import VOCABULARY, ours, own_logprobs, own_replies, text, tiny, tokenizer
from ultracat import GenerationRequest, LikelihoodRequest, RequestError, Sampling, UserError
from ultracat_builtin.backends.hf import placement, prefill
from ultracat_builtin.backends.hf.attention import Scoring
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.batch import BatchMemory
from ultracat_builtin.backends.hf.budget import Budget
from ultracat_builtin.backends.hf.packing import PackedModel
from ultracat_builtin.backends.hf.runtime import Runtime, prepared
from ultracat_builtin.backends.hf.tree import PrefixTree
from ultracat_builtin.backends.local.tokenized import StopChecker, TokenizedGeneration, TokenizedLikelihood

model_of = functools.cache(tiny)


def runtime_of(model, **options):
    return Runtime(model, StopChecker(text, ()), HuggingFace(name="tiny", **options), 256)


def generation(prompt, length):
    return TokenizedGeneration(GenerationRequest("", length), np.array(prompt, np.int32), "", False)


def served(runtime, requests):
    return dict(pair for finished in runtime.serve(deque(requests)) for pair in finished)


def logprobs_of(model, tokens):
    return model(torch.tensor([tokens]), use_cache=False).logits[0].log_softmax(-1)


def is_greedy(model, work):
    chances = logprobs_of(model, work.sequence[:-1].tolist())[len(work.prompt) - 1 :]
    return len(work.tokens) == work.request.max_tokens and all(
        row[token] > row.max() - 1e-3 for row, token in zip(chances, work.tokens, strict=True)
    )


# Few words in runs make sequences that share starts of every length, repeat, and extend one another.
sequences = st.lists(st.sampled_from([[5], [6], [7, 8, 9], [10, 11] * 7]), min_size=2, max_size=5).map(
    lambda runs: [token for run in runs for token in run]
)
waves = st.lists(st.lists(st.tuples(sequences, st.integers(0, 9)), min_size=1, max_size=7), min_size=1, max_size=3)


@pytest.mark.parametrize("kind", ["qwen3_5_text", "gpt_oss"])
@settings(max_examples=12, deadline=None)
@given(waves, st.sampled_from([3, 11, 64]), st.sampled_from([2, 16]), st.sampled_from([0, 50]))
@torch.no_grad()
def test_any_mix_of_requests_gets_the_models_own_results(kind, waves, batch_tokens, batch_size, shots):
    model = model_of(kind)
    runtime = runtime_of(model, batch_tokens=batch_tokens, batch_size=batch_size)
    assert runtime.packed_limit
    for own_wave in waves:
        wave = [([*range(20, 20 + shots), *tokens], n) for tokens, n in own_wave]
        requests = [
            generation(tokens, n - 3)
            if n > 3
            else TokenizedLikelihood([np.array(tokens)], [max(1, len(tokens) - n - 1)])
            for tokens, n in wave
        ]
        outcomes = served(runtime, requests)
        for work, (tokens, _) in zip(requests, wave, strict=True):
            if isinstance(work, TokenizedGeneration):
                assert is_greedy(model, work)
            else:
                expected = logprobs_of(model, tokens[:-1])[range(len(tokens) - 1), tokens[1:]][work.starts[0] - 1 :]
                np.testing.assert_allclose(outcomes[work].logprobs, expected, atol=1e-3)


@torch.no_grad()
def test_a_hybrid_model_computes_its_shots_once_even_between_rounds():
    runtime, shots = runtime_of(model_of("lfm2")), list(range(20, 80))
    before = runtime.prefiller.tokens_computed
    for first in (4, 8):
        served(runtime, [generation([*shots, first + item, 90], 2) for item in range(4)])
    assert runtime.prefiller.tokens_computed - before == len(shots) + 8 * 2


@torch.no_grad()
def test_an_items_samples_share_its_prompt_in_memory():
    model = model_of("gpt_oss")
    requests = [generation([first] * 200, 3) for first in (5, 6) for _ in range(8)]
    token_bytes = 4 * 2 * 2 * 16 * 4
    # Sixteen copies of a prompt would not fit.
    runtime = runtime_of(model, cache_gib=1700 * token_bytes / 2**30)
    assert [len(finished) for finished in runtime.serve(deque(requests)) if finished] == [16]
    assert all(is_greedy(model, work) for work in requests[::8])


@torch.no_grad()
def test_the_first_request_does_not_keep_later_ones_waiting():
    model = model_of("llama")
    first, *later = (generation([*range(20, 80), last, 9], length) for last, length in ((10, 30), (11, 2), (12, 2)))
    inbox, order = deque([first]), []
    for turn, finished in enumerate(runtime_of(model).serve(inbox)):
        inbox.extend(later if turn == 3 else [])
        order += [work for work, _ in finished]
    assert order[-1] is first
    assert all(is_greedy(model, work) for work in order)


# BART counts positions from the start of the padding, so its longer prompt is fed in two more steps.
@pytest.mark.parametrize(("kind", "passes"), [("bloom", 3), ("bart", 5)])
@torch.no_grad()
def test_the_plain_path_generates_in_batches(kind, passes):
    model = tiny(kind)
    with prepared(model):
        runtime, calls = runtime_of(model), []
        prompts = [[5, 6, 7], [8, 9, 10, 11, 12], [13, 14, 15]]
        # The trials of batching run with the first requests.
        served(runtime, [generation(prompt, 1) for prompt in prompts])
        model.register_forward_hook(lambda *_: calls.append(1))
        requests = [generation(prompt, 3) for prompt in prompts]
        served(runtime, requests)
    assert len(calls) == passes
    assert all(is_greedy(model, work) for work in requests)


def test_an_interrupted_run_gives_the_model_back_as_it_was():
    model = tiny("qwen3_5_text")
    expected = own_replies(model)

    async def interrupt():
        backend = HuggingFace(name="tiny", in_memory=(model, tokenizer()))
        await backend.open()
        await backend.generate(GenerationRequest("5 6", 1))
        endless = GenerationRequest("5 6", 250, sampling=Sampling(ignore_eos=True))
        asking = asyncio.create_task(backend.generate(endless))
        while model.config._attn_implementation != "ultracat_packed":
            await asyncio.sleep(0.001)
        await backend.close()
        assert own_replies(model) == expected
        asking.cancel()

    asyncio.run(interrupt())


def scarce(model, most_tokens):
    """Makes the model run out of memory in its last layer, after the others have changed their caches."""

    def check(_, arguments):
        if arguments[0].shape[:-1].numel() > most_tokens():
            raise torch.OutOfMemoryError("CUDA out of memory")

    [module for name, module in model.named_modules() if name.endswith("mlp")][-1].register_forward_pre_hook(check)


@pytest.mark.parametrize("kind", ["qwen3_5_text", "bloom"])
def test_a_run_goes_on_in_smaller_batches_when_memory_runs_out(kind, caplog):
    model = tiny(kind)
    expected = own_logprobs(model), own_replies(model)
    scarce(model, lambda: 20 if kind == "qwen3_5_text" else 60)
    logprobs, replies, _ = ours(model)
    np.testing.assert_allclose(logprobs, expected[0], atol=1e-3, rtol=0)
    assert replies == expected[1]
    assert "Out of memory" in caplog.text


@torch.no_grad()
def test_replies_keep_their_tokens_when_memory_runs_out_midway():
    model = tiny("qwen3_5_text")
    requests = [generation([5, 6 + row], 8) for row in range(6)]
    runtime = runtime_of(model, batch_size=6, batch_tokens=16)
    shortages = [5]
    scarce(model, lambda: shortages.pop() if shortages and len(requests[0].tokens) == 4 else 99)
    assert set(served(runtime, requests)) == set(requests)
    assert runtime.budget.batch_size == 3
    assert all(is_greedy(model, work) for work in requests)


def test_a_request_that_never_fits_fails_alone():
    model = tiny("bloom")
    prompts = [[5, 6, 7], list(range(10, 50)), [8, 9]]
    with torch.no_grad():
        expected = [logprobs_of(model, prompt)[-1, 4].item() for prompt in prompts]
    scarce(model, lambda: 30)

    async def ask():
        backend = HuggingFace(name="tiny", in_memory=(model, tokenizer()), batch_size=2, batch_tokens=32)
        await backend.open()
        asked = [backend.likelihood(LikelihoodRequest(text(prompt), (" 4",))) for prompt in prompts]
        outcomes, budget = await asyncio.gather(*asked, return_exceptions=True), backend._engine.runtime.budget
        await backend.close()
        return outcomes, budget

    (first, failed, last), budget = asyncio.run(ask())
    assert isinstance(failed, RequestError)
    assert "out of memory" in str(failed)
    np.testing.assert_allclose([*first.logprobs, *last.logprobs], expected[::2], atol=1e-4)
    assert (budget.batch_size, budget.batch_tokens) == (2, 32)


@torch.no_grad()
def test_one_requests_overflow_spoils_no_other():
    model = tiny("llama", tie_word_embeddings=False)
    runtime = runtime_of(model)
    model.get_input_embeddings().weight[6] = torch.inf
    rows = [[5, 6, 7, 8], [5, 9, 7, 8], [10, 11, 12]]
    requests = [TokenizedLikelihood([np.array(tokens)], [len(tokens) - 1]) for tokens in rows]
    outcomes = served(runtime, requests)
    expected = [logprobs_of(model, tokens[:-1])[-1, tokens[-1]] for tokens in rows]
    assert np.isnan(expected).tolist() == [True, False, False]
    np.testing.assert_allclose([outcomes[work].logprobs[0] for work in requests], expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@torch.no_grad()
def test_decoding_in_half_precision_does_not_round_large_products(dtype):
    """The keys share a part that gives a product of 65,536, as outliers do in real models. The softmax ignores it."""
    keys = torch.tensor([[[256.0, 0], [256, 1], [256, 2]]], dtype=dtype)
    values = torch.eye(3, dtype=dtype)[None]
    prefiller = prefill.Prefiller(PackedModel(model_of("llama")), Budget(4, 8, 2**30))
    prefiller.stores = [[keys, values]]
    memory = BatchMemory(prefiller, 0)
    memory.add([np.array([5, 6])], np.array([0]))
    memory.keep_pair(0, 0, [keys[:, :2], values[:, :2]])
    query = torch.tensor([[[[256.0, 1]]]], dtype=dtype)
    weights = memory.step().attend(0, query, [keys[:, 2:], values[:, 2:]], Scoring(1.0))
    np.testing.assert_allclose(weights.float().flatten(), torch.arange(3.0).softmax(0), atol=0.005)


@torch.no_grad()
def test_many_samples_of_one_item_are_not_batched_with_many_other_items():
    requests = [generation([5, 6], 2) for _ in range(16)] + [generation([7, 8 + item], 2) for item in range(16)]
    runtime = runtime_of(model_of("llama"), batch_size=32)
    assert [len(finished) for finished in runtime.serve(deque(requests)) if finished] == [23, 9]


def test_each_part_of_a_model_gets_its_own_attention_back():
    model = tiny("gemma3")
    model.set_attn_implementation({"text_config": "sdpa", "vision_config": "eager"})
    with prepared(model), PackedModel(model).switched():
        assert model.config.text_config._attn_implementation == "ultracat_packed"
    parts = model.config.text_config, model.config.vision_config
    assert [part._attn_implementation for part in parts] == ["sdpa", "eager"]


def test_a_model_in_memory_serves_one_back_end_at_a_time():
    model, request = model_of("llama"), GenerationRequest("5 6", 2)

    async def ask():
        first, second = (HuggingFace(name="tiny", in_memory=(model, tokenizer())) for _ in range(2))
        await first.open()
        await second.open()
        expected = await first.generate(request)
        with pytest.raises(UserError, match="already in use"):
            await second.generate(request)
        await first.close()
        assert await second.generate(request) == expected
        await second.close()

    asyncio.run(ask())


@torch.no_grad()
def test_a_pass_keeps_its_logits_and_masks_within_their_budgets(monkeypatch):
    model = tiny("llama")
    monkeypatch.setattr(prefill, "MOST_LOGITS", 10 * VOCABULARY)
    monkeypatch.setattr(prefill, "MOST_MASK_ENTRIES", 2 * 30 * (1024 + 100))
    runtime, passes = runtime_of(model), []
    model.lm_head.register_forward_hook(lambda _, __, logits: passes.append(logits.shape[1]))
    tokens = list(range(10, 110))
    [scored] = served(runtime, [TokenizedLikelihood([np.array(tokens)], [70])]).values()
    assert passes == [1, 1, 10, 10, 10]
    np.testing.assert_allclose(scored.logprobs, logprobs_of(model, tokens)[range(69, 99), tokens[70:]], atol=1e-3)


def test_a_model_with_the_hooks_that_spread_it_over_gpus():
    model = tiny("qwen3_5_text")
    expected = own_logprobs(model), own_replies(model)
    places = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"], "cpu")
    accelerate.dispatch_model(model, places | {f"model.layers.{n}": "cpu" for n in range(4)}, force_hooks=True)
    logprobs, replies, limit = ours(model)
    np.testing.assert_allclose(logprobs, expected[0], atol=1e-3, rtol=0)
    assert (replies, limit) == (expected[1], np.inf)
    np.testing.assert_allclose(own_logprobs(model), expected[0])


def test_layers_on_two_devices_never_mix_their_tensors():
    """Fake tensors hold no numbers, but refuse operands from different devices as real ones do."""

    def forward(tokens, _, read, current):
        for layer, scoring in enumerate([Scoring(1.0), Scoring(1.0), *[Scoring(1.0, 2, 5.0)] * 2]):
            query = torch.zeros(2, 3, len(tokens), 4, device=["cpu", "meta"][layer % 2])
            assert current.attend(layer, query, [query[:, 0]] * 2, scoring).device == query.device
        return torch.zeros(len(read), VOCABULARY)

    packed = PackedModel(model_of("llama"))
    packed.forward = forward
    prefiller = prefill.Prefiller(packed, Budget(4, 8, 2**30))
    prompts = [np.array(tokens) for tokens in ([5, 6, 7, 8], [5, 9, 7], [5, 6, 7, 8], [5, 6, 10])]
    tree = PrefixTree(prompts, [len(prompt) - 1 for prompt in prompts])
    read, ends = np.unique(np.concatenate(tree.nodes), return_inverse=True)
    with FakeTensorMode():
        list(prefiller.walk(tree, read))
        memory = BatchMemory(prefiller, 1)
        memory.add(prompts, ends)
        list(prefiller.walk(tree, read, memory))
        forward([0] * 4, None, [0], memory.step())
        memory.remove(1)
        forward([0] * 3, None, [0], memory.step())


@pytest.mark.parametrize(
    ("device", "free", "spreads"),
    [(None, 10**9, False), (None, 10**5, True), ("auto", 10**9, True), ("cuda:1", 1, False)],
)
def test_a_model_is_spread_over_the_gpus_only_if_it_needs_them(monkeypatch, device, free, spreads):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (free + gpu, 10**9))
    found = placement.spread(device, transformers.AutoModelForCausalLM, model_of("llama").config, torch.bfloat16, False)
    assert found == ({"device_map": "balanced", "max_memory": {0: free, 1: free + 1}} if spreads else {})
