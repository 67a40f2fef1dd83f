"""What a short trial at load could miss. tests/perf/architectures.py checks every architecture."""

import asyncio

import numpy as np
import pytest
import tokenizers
import torch
import transformers

from tiny_models import VARIANTS, ours, own_logprobs, own_replies, tiny, tokenizer
from ultracat import GenerationRequest, Message, UserError
from ultracat_builtin.backends.hf import probes
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.budget import Budget
from ultracat_builtin.backends.hf.packing import PackedModel
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.local.tokenized import StopChecker, TokenizedGeneration


def variant(name):
    kind, settings = VARIANTS.get(name, (name, {}))
    return tiny(kind, **settings)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("qwen2_moe", np.inf),
        ("low soft cap", np.inf),
        ("gpt_oss", np.inf),
        ("qwen3_5_text", np.inf),
        ("falcon_h1", np.inf),
        ("mamba2", np.inf),
        # Its scan forgets the state when it is given several tokens, so it cannot go on from a prefix.
        ("jamba", 0),
        # Its `generate` goes wrong in a batch, so it must get one prompt at a time.
        ("rwkv", 0),
        ("qwen4_text", 24),
        ("deepseek_v32", 24),
        ("moshi", 24),
        ("long rope", 24),
        ("long rope on some layers", 24),
        ("temperature by place", 23),
    ],
)
def test_prompts_longer_than_a_span(name, limit):
    model = variant(name)
    logprobs, replies, packed_limit = ours(model)
    np.testing.assert_allclose(logprobs, own_logprobs(model), atol=1e-3, rtol=0)
    assert (replies, packed_limit) == (own_replies(model), limit)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", ["encoder", "two-way attention"])
def test_a_model_that_reads_ahead_is_refused(name, dtype):
    with pytest.raises(UserError, match="no causal language model"):
        ours(variant(name).to(dtype))


@torch.no_grad()
def test_a_slight_mixing_of_tokens_is_found_in_half_precision():
    model = tiny("llama", initializer_range=0.02).bfloat16()
    assert probes.packable_length(Prefiller(PackedModel(model), Budget(64, 8, 2**30)))
    model.model.layers[0].input_layernorm.register_forward_hook(
        lambda _, __, states: states + 0.2 * torch.nn.functional.pad(states, (0, 0, 1, -1))
    )
    assert not probes.packable_length(Prefiller(PackedModel(model), Budget(64, 8, 2**30)))


def test_a_soft_cap_is_applied_whichever_attention_was_loaded(monkeypatch):
    model = variant("low soft cap")
    model.set_attn_implementation("eager")
    expected = own_logprobs(model)
    monkeypatch.setattr(model, "_supports_sdpa", True)
    model.set_attn_implementation("sdpa")
    np.testing.assert_allclose(ours(model)[0], expected, atol=1e-3, rtol=0)


def test_offloaded_weights_are_refused():
    tiny("llama").save_pretrained("model")
    places = {"model": "cpu", "lm_head": "disk"}
    model = transformers.AutoModelForCausalLM.from_pretrained("model", device_map=places, offload_folder="disk")
    with pytest.raises(UserError, match="offloaded"):
        ours(model)


def as_sent(prompt, words, **options):
    backend = HuggingFace(name="tiny", in_memory=(tiny("llama"), words), **options)
    asyncio.run(backend.open())
    return backend.as_sent(GenerationRequest(prompt, 1))


def test_a_prompt_starts_as_its_tokenizer_starts_it_and_has_no_end_token():
    inner = tokenizers.Tokenizer.from_str(tokenizer().backend_tokenizer.to_str())
    marks = [("7", 7), ("8", 8), ("2", 2)]
    inner.post_processor = tokenizers.processors.TemplateProcessing("7 8 $A 2", special_tokens=marks)
    words = transformers.PreTrainedTokenizerFast(tokenizer_object=inner)
    assert [as_sent(prompt, words) for prompt in ("20 21", "7 8 20 21")] == ["7 8 20 21"] * 2
    assert as_sent("20", words, bos=False) == "20"


@pytest.mark.parametrize("on_system", ["", "{{ raise_exception('No system role') }}"])
def test_a_system_prompt_heads_the_question_where_the_template_has_no_such_role(on_system):
    template = "{% for m in messages %}{% if m.role == 'user' %}5 {{ m.content }} 6{% else %}" + on_system
    words = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer().backend_tokenizer, chat_template=template + "{% endif %}{% endfor %}"
    )
    assert as_sent((Message("user", "20"),), words, system="10") == "5 10 20 6"


@pytest.mark.parametrize(
    ("opening", "written"), [("", "<think>a\nb</think>\n\n4\n5"), ("<think>", "a\n</think>\n4\n5")]
)
def test_stops_wait_for_the_answer(opening, written):
    stop_checker = StopChecker(lambda tokens: "".join(map(chr, tokens)), ())
    work = TokenizedGeneration(GenerationRequest((Message("user", "?"),), 99, ("\n",)), np.array([63]), opening, False)
    reply = next(filter(None, (stop_checker.add(work, ord(character)) for character in written)))
    assert (reply.text, reply.cut_off) == (opening + written[:-2], False)
