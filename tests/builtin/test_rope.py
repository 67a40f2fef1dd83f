"""The option that extends a context, against a checkpoint whose config.json says the same."""

import asyncio

import pytest
import torch
import transformers

from tiny_models import text, tiny, tokenizer
from ultracat import GenerationRequest, LikelihoodRequest, PromptTooLongError, UserError
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.local.checkpoint import SavedCheckpoint
from ultracat_builtin.backends.local.encoder import Encoder

TOKENS = [4 + 7 * at % 120 for at in range(100)]


def save(kind, **settings):
    tiny(kind, max_position_embeddings=32, **settings).save_pretrained("model")
    tokenizer().save_pretrained("model")


def scored(tokens, **options):
    async def ask():
        backend = HuggingFace(name="./model", **options)
        try:
            info = await backend.open()
            return info, (await backend.likelihood(LikelihoodRequest(text(tokens[:-4]), (text(tokens[-4:]),)))).logprobs
        finally:
            await backend.close()

    return asyncio.run(ask())


@pytest.mark.parametrize("rope_type", ["yarn", pytest.param("linear", marks=pytest.mark.slow)])
def test_a_scaled_model_scores_as_in_transformers(rope_type):
    save("qwen3", initializer_range=0.3)
    scaling = {"rope_type": rope_type, "factor": 4.0}
    own = transformers.AutoConfig.from_pretrained("model").rope_parameters
    original = {"original_max_position_embeddings": 32} if rope_type == "yarn" else {}

    def expected(rope):
        model = transformers.AutoModelForCausalLM.from_pretrained(
            "model", rope_parameters=rope, max_position_embeddings=128
        )
        with torch.no_grad():
            logprobs = model(torch.tensor([TOKENS])).logits[0].log_softmax(-1)
        return sum(float(logprobs[at - 1, TOKENS[at]]) for at in range(96, 100))

    info, [found] = scored(TOKENS, rope_parameters=scaling)
    assert found == pytest.approx(expected(own | scaling | original), abs=1e-3)
    assert abs(found - expected(own)) > 0.1
    plain = scored(TOKENS[:20])[0]
    assert (plain.window, info.window) == (32, 128) and info.identity != plain.identity


def test_what_cannot_be_scaled_is_refused():
    with pytest.raises(ValueError, match="both rope_type and factor"):
        HuggingFace(name="x", rope_parameters={"factor": 4})
    transformers.GPT2Config().save_pretrained("model")
    with pytest.raises(UserError, match="share one RoPE"):
        scored(TOKENS, rope_parameters={"rope_type": "yarn", "factor": 4})


def test_a_factor_must_extend_the_context():
    def window(**rope):
        return SavedCheckpoint(HuggingFace(name="./model", rope_parameters={"rope_type": "yarn", **rope})).window

    tokenizer().save_pretrained("model")
    transformers.GptOssConfig().save_pretrained("model")
    for factor in (4, 32):
        with pytest.raises(UserError, match="own factor of 32, and not extend its context of 131,072"):
            window(factor=factor)
    assert window(factor=64) == 64 * 4096
    transformers.Qwen3Config(max_position_embeddings=128).save_pretrained("model")
    with pytest.raises(UserError, match="from 128 to 64 tokens"):
        window(factor=2, original_max_position_embeddings=32)
    assert window(factor=4, original_max_position_embeddings=32) == 128


def test_only_a_reply_that_does_not_fit_is_told_of_max_tokens():
    tokenizer().save_pretrained("model")
    transformers.Qwen3Config().save_pretrained("model")
    encoder = Encoder(SavedCheckpoint(HuggingFace(name="./model")), 32)
    with pytest.raises(PromptTooLongError, match="for an option do not fit"):
        encoder.check_fit(LikelihoodRequest(text(TOKENS[:40]), (text(TOKENS[:4]),)))
    with pytest.raises(PromptTooLongError, match=r"8 for the answer \(see max_tokens\)"):
        encoder.check_fit(GenerationRequest(text(TOKENS[:40]), 8))
