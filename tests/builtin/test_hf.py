"""The hf back end against transformers' own forward pass and `generate`, one sequence at a time."""

import asyncio
import dataclasses
import functools
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import ultracat
from support import rows_of, sums
from tiny_models import SHORT_VOCABULARY, short_tokenizer
from ultracat import GenerationRequest, LikelihoodRequest, Message, PromptTooLongError, UserError
from ultracat_builtin.backends.hf import probes
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.tree import PrefixTree
from ultracat_builtin.backends.hf.weights import SavedWeights

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHOTS = "".join(f"Question: What is {n} and {n} together?\nAnswer: That makes {2 * n}.\n\n" for n in range(12))
QUESTIONS = ["Why is the sky blue?", "Why is the sea salty, and is it so everywhere on Earth?", "你好吗?", "Who?"]
PROMPTS = [f"{SHOTS}Question: {question}\nAnswer:" for question in QUESTIONS]
# The last three shots are enough to fill more than one batch of the real model.
REAL_PROMPTS = [prompt.split("\n\n", 9)[-1] for prompt in PROMPTS[:2]]
OPTIONS = (" A", " B", " It is not known", " It is so", " 很好。", " A")

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "vocab_size": SHORT_VOCABULARY, "initializer_range": 0.2}
HEADS = {**SMALL, "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 48, "head_dim": 8}
# Each architecture, and whether the packed path serves it.
ARCHITECTURES = {
    "llama": (HEADS, True),
    "qwen3": (HEADS, True),
    "gpt2": ({**SMALL, "n_head": 4}, True),
    "mistral": ({**HEADS, "sliding_window": 20}, True),
    "gemma3_text": ({**HEADS, "sliding_window": 20, "layer_types": ["sliding_attention", "full_attention"]}, True),
    "mixtral": ({**HEADS, "num_local_experts": 4}, True),
    "gemma2": ({**HEADS, "sliding_window": 20}, True),
    "bloom": ({**SMALL, "n_head": 4}, False),
    "mamba": (SMALL, False),
    "lfm2": ({**HEADS, "layer_types": ["conv", "full_attention"]}, True),
}


@functools.cache
def tokenizer():
    return short_tokenizer()


@functools.cache
def smol_tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMOL)


@functools.cache
def smol():
    return transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)


def tokenizer_of(model):
    return smol_tokenizer() if model.name_or_path == SMOL else tokenizer()


def tiny(kind="llama", seed=0, folder="model", words=None):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(
        kind, **ARCHITECTURES[kind][0], bos_token_id=1, eos_token_id=2, pad_token_id=2
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    (words or tokenizer()).save_pretrained(folder)
    return model


def ask(name, *waves, **options):
    """The replies to each wave of concurrent requests, and the runtime that gave them."""

    async def go():
        backend = HuggingFace(name=name, **options)
        await backend.open()
        try:
            replies = []
            for wave in waves:
                calls = (
                    backend.generate(r) if isinstance(r, GenerationRequest) else backend.likelihood(r) for r in wave
                )
                replies += await asyncio.gather(*calls)
            return replies, backend._engine.runtime
        finally:
            await backend.close()

    return asyncio.run(go())


@torch.inference_mode()
def plain_logprob(model, tokens, start):
    logprobs = model(torch.tensor([tokens[:-1]])).logits[0, start - 1 :].log_softmax(-1)
    return float(logprobs[range(len(logprobs)), tokens[start:]].sum())


def plain_likelihoods(model, prompt, options):
    encode = tokenizer_of(model).encode
    logprobs = {option: plain_logprob(model, encode(prompt + option), len(encode(prompt))) for option in set(options)}
    return [logprobs[option] for option in options]


def plain_text(model, prompt, length):
    tokens = tokenizer_of(model)(prompt, return_tensors="pt").input_ids
    output = model.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=length, do_sample=False)
    return tokenizer_of(model).decode([token for token in output[0, tokens.shape[1] :].tolist() if token != 2])


def test_real_likelihoods_whatever_the_batch():
    requests = [LikelihoodRequest(prompt, OPTIONS) for prompt in [*REAL_PROMPTS, "Answer:"]]
    expected = [plain_likelihoods(smol(), request.prompt, OPTIONS) for request in requests]
    for waves, options in (([requests], {}), ([[request] for request in requests], {"batch_tokens": 37})):
        replies, _ = ask(SMOL, *waves, **options)
        np.testing.assert_allclose([reply.logprobs for reply in replies], expected, atol=1e-4, rtol=0)


def test_real_generation_and_chat():
    chat = (Message("user", "Name a colour."),)
    rendered = smol_tokenizer().apply_chat_template(
        [{"role": "user", "content": "Name a colour."}], tokenize=False, add_generation_prompt=True
    )
    requests = [GenerationRequest(prompt, 12) for prompt in [*REAL_PROMPTS, chat]]
    replies, _ = ask(
        SMOL, [*requests, GenerationRequest(REAL_PROMPTS[0], 12, (" is",)), LikelihoodRequest(chat, ("Red",))]
    )
    expected = [plain_text(smol(), prompt, 12) for prompt in [*REAL_PROMPTS, rendered]]
    assert [reply.text for reply in replies[:3]] == expected
    assert " is" in expected[0] and (replies[3].text, replies[3].cut_off) == (expected[0].split(" is")[0], False)
    assert replies[4].logprobs == pytest.approx(plain_likelihoods(smol(), rendered, ["Red"]), abs=1e-4)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_architectures(kind):
    model = tiny(kind)
    prompts = [*PROMPTS, "Hi", PROMPTS[0]]
    lengths = [9, 2, 70, 1, 30, 5] if ARCHITECTURES[kind][1] else [3, 2, 6, 1, 3, 5]
    generations = [GenerationRequest(prompt, length) for prompt, length in zip(prompts, lengths, strict=True)]
    likelihoods = [LikelihoodRequest(prompt, OPTIONS) for prompt in prompts[2:5]]
    replies, runtime = ask("model", generations, likelihoods, batch_size=3, batch_tokens=150)
    assert bool(runtime.packed_limit) == ARCHITECTURES[kind][1]
    assert [reply.text for reply in replies[:6]] == [plain_text(model, r.prompt, r.max_tokens) for r in generations]
    expected = [plain_likelihoods(model, request.prompt, OPTIONS) for request in likelihoods]
    np.testing.assert_allclose([reply.logprobs for reply in replies[6:]], expected, atol=2e-4, rtol=0)


def test_shared_tokens_are_computed_once_even_between_rounds():
    tiny()
    requests = [LikelihoodRequest(prompt, (" A", " B", " C", " D")) for prompt in PROMPTS]
    distinct = {tuple(t[: n + 1]) for t in map(tokenizer().encode, PROMPTS) for n in range(len(t))}
    warm_up = ask("model", [LikelihoodRequest("x", (" y",))])[1].prefiller.tokens_computed - 1
    assert ask("model", requests)[1].prefiller.tokens_computed - warm_up == len(distinct)
    assert ask("model", requests[:2], requests[2:])[1].prefiller.tokens_computed - warm_up == len(distinct)


def test_a_token_that_spans_the_join():
    model, whole = tiny(), tokenizer().encode("I like something")
    assert len(whole) == len(tokenizer().encode("I like some"))
    [reply], _ = ask("model", [LikelihoodRequest("I like some", ("thing", " rubs"))])
    expected = [plain_logprob(model, tokens, 2) for tokens in (whole, tokenizer().encode("I like some rubs"))]
    assert reply.logprobs == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("template", ["{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"])
def test_exactly_one_bos(template):
    words = short_tokenizer(add_bos_token=True, chat_template=template)
    model = tiny(words=words)
    replies, _ = ask("model", [LikelihoodRequest(prompt, (" there",)) for prompt in ("We", (Message("user", "We"),))])
    expected = plain_logprob(model, [words.bos_token_id, *tokenizer().encode("We there")], 2)
    assert [reply.logprobs[0] for reply in replies] == pytest.approx([expected] * 2, abs=1e-4)


def test_system_prompt_and_template_arguments():
    template = "{% for m in messages %}{{ m.content }} {% endfor %}{% if think %}<think>{% endif %}"
    model = tiny(words=short_tokenizer(chat_template=template))
    request = GenerationRequest((Message("user", "Hi"),), 3)
    [reply], _ = ask("model", [request], system="Obey", chat_template_args={"think": True})
    assert reply.text == "<think>" + plain_text(model, "Obey Hi <think>", 3)
    backend = HuggingFace(name="model", system="Obey")
    asyncio.run(backend.open())
    with pytest.raises(UserError, match="system prompt"):
        asyncio.run(backend.trace(ultracat.TraceRequest(GenerationRequest("Hi", 0), echo=True, top=0)))


def test_sampling_depends_on_the_seed_alone():
    tiny()
    requests = [GenerationRequest(PROMPTS[0], 6, temperature=0.7, top_p=0.9, seed=seed) for seed in range(4)]
    together = [reply.text for reply in ask("model", requests)[0]]
    assert len(set(together)) == 4
    assert [reply.text for reply in ask("model", requests[::-1], packed=False)[0]] == together[::-1]


def test_too_long():
    model = tiny()
    with pytest.raises(PromptTooLongError):
        ask("model", [LikelihoodRequest(PROMPTS[0], (" A",))], max_length=50)
    [reply], _ = ask("model", [LikelihoodRequest(PROMPTS[0], (" A",), cut_left=True)], max_length=50)
    assert reply.prompt_cut
    assert reply.logprobs[0] == pytest.approx(
        plain_logprob(model, tokenizer().encode(PROMPTS[0] + " A")[-51:], 50), abs=1e-4
    )

    settings = {"model": {"name": "hf:model", "max_length": 70}, "progress": False}
    assert ultracat.run(sums(6), **settings, shots=5, max_tokens=2).results[0].shortened == 6
    with pytest.raises(UserError, match=r"item 0: .* do not fit"):
        ultracat.run(sums(6), **settings, max_tokens=65, out="never")
    assert not Path("never").exists()


def test_a_cached_rerun_loads_no_model_and_an_overwritten_checkpoint_is_a_new_one(monkeypatch):
    def run(out):
        return ultracat.run("demo", model="hf:model", limit=5, progress=False, out=out)

    tiny(seed=0)
    run("first")
    with monkeypatch.context() as patch:
        patch.delattr(SavedWeights, "in_use")
        assert run("second").cache_hits == 5
    dates = Path("model/model.safetensors").stat()
    tiny(seed=1)
    os.utime("model/model.safetensors", ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert run("third").cache_hits == 0
    assert rows_of("third") != rows_of("first")
    with pytest.raises(UserError, match="identity"):
        run("first")


def test_missing_weights_are_refused():
    model = tiny()
    model.model.save_pretrained("model")
    with pytest.raises(UserError, match="lacks weights"):
        ask("model", [LikelihoodRequest("a", (" b",))])


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=7), min_size=1, max_size=7), st.data())
def test_a_node_sees_exactly_its_own_sequence(sequences, data):
    tree = PrefixTree([np.array(tokens) for tokens in sequences], [0] * len(sequences))
    assert len(tree) == len({tuple(tokens[: n + 1]) for tokens in sequences for n in range(len(tokens))})
    paths = {int(node): nodes[: at + 1].tolist() for nodes in tree.nodes for at, node in enumerate(nodes)}
    assert [tree.tokens[nodes].tolist() for nodes in tree.nodes] == sequences
    start = data.draw(st.integers(0, len(tree) - 1))
    first = data.draw(st.integers(start, len(tree) - 1))
    stored = np.array([*paths[start][:-1], *range(start, len(tree))])
    assert stored[tree.slots(start, first)].tolist() == paths[first]
    keys = np.array([*paths[first][:-1], *range(first, len(tree))])
    assert [keys[row].tolist() for row in tree.visible(first, len(tree))] == [paths[n] for n in range(first, len(tree))]


@pytest.mark.parametrize("packed_limit", [None, 30])
def test_an_open_ended_reply_outgrows_its_room_and_stays_the_same(monkeypatch, packed_limit):
    monkeypatch.setattr("ultracat_builtin.backends.hf.runtime._FIRST_ROOM", 4)
    if packed_limit:
        probe = probes.packable_length
        monkeypatch.setattr(probes, "packable_length", lambda prefiller: min(packed_limit, probe(prefiller)))
    tiny()
    fixed = [GenerationRequest(prompt, 40, (), heat, seed=1) for prompt in QUESTIONS for heat in (0, 1)]
    replies, _ = ask("./model", fixed, [dataclasses.replace(request, open_ended=True) for request in fixed])
    assert replies[: len(fixed)] == replies[len(fixed) :]
    assert max(reply.completion_tokens for reply in replies) == 40


def test_a_model_that_loops_is_stopped_long_before_its_context_is_full():
    model = tiny()
    model.lm_head.weight.data.zero_()
    model.save_pretrained("model")
    [reply], _ = ask("./model", [GenerationRequest("Go on.", ultracat.OPEN_ENDED, open_ended=True)])
    assert reply.cut_off
    assert ultracat.ends_in_loop(reply.text)
    assert reply.completion_tokens < model.config.max_position_embeddings / 4
