"""Any architecture of transformers as a tiny random model, and the hf back end checked against its own code."""

import asyncio
import functools
import json

import numpy as np
import tokenizers
import torch
import transformers

from ultracat import GenerationRequest, LikelihoodRequest
from ultracat_builtin.backends.hf.backend import HuggingFace

VOCABULARY = 128
SHORT_VOCABULARY = 8192
# Every span is longer than the probes at load, and shorter than the long prompts.
SPAN = 24
SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input",
    256: "max_position_embeddings n_positions max_seq_len max_target_positions context_length",
    64: "hidden_size d_model n_embd emb_dim embedding_size input_embedding_size output_embedding_size lru_width "
    "word_embed_proj_dim attention_hidden_size",
    48: "intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim n_inner dff d_inner dim_ff ffn_hidden_size "
    "intermediate_size_mlp dense_intermediate_size mlp_intermediate_size",
    SPAN: "sliding_window attention_chunk_size window_size attention_window_size sliding_window_size index_topk "
    "floor_scale keep_window_size indexer_budget",
    16: "head_dim d_head dim_head kv_channels v_head_dim kv_lora_rank q_lora_rank moe_intermediate_size "
    "shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size linear_key_head_dim "
    "linear_value_head_dim index_head_dim mamba_d_head mamba_head_dim global_head_dim swa_head_dim qk_head_dim "
    "moe_shared_expert_intermediate_size chunk_size mamba_chunk_size linear_head_dim o_lora_rank",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_n_heads mamba_num_heads state_size mamba_d_state "
    "ssm_state_size hidden_size_per_layer_input",
    4: "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers "
    "num_decoder_layers num_attention_heads n_head "
    "n_heads num_heads decoder_attention_heads encoder_attention_heads num_experts num_local_experts "
    "n_routed_experts moe_num_experts linear_num_key_heads linear_num_value_heads index_n_heads linear_num_heads",
    2: "num_key_value_heads num_experts_per_tok moe_k moe_topk top_k_experts num_experts_per_token "
    "max_window_layers eos_token_id",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace bos_token_id",
    0: "pad_token_id",
    0.2: "initializer_range init_std",
}
SMALL = {name: size for size, names in SIZES.items() for name in names.split()}
_LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "original_max_position_embeddings": SPAN,
    "short_factor": [1.0] * 8,
    "long_factor": [4.0] * 8,
}
_MIXED = ["sliding_attention", "full_attention"] * 2
# What some need besides, to be built small or to keep each kind of layer.
_NEEDS = {
    "bamba": {"attn_layer_indices": [1], "mamba_d_head": 16},
    "dbrx": {
        "attn_config": {"rope_theta": 1e4, "kv_n_heads": 2, "clip_qkv": 8.0},
        "ffn_config": {"ffn_hidden_size": 64},
    },
    "dots1": {"n_shared_experts": 1},
    "falcon_h1": {"mamba_d_ssm": 128},
    "gemma3n_text": {"layer_types": _MIXED, "num_kv_shared_layers": 2},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 2},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"] * 2, "attention_hidden_size": 128, "attention_head_dim": 32},
    "xmod": {"default_language": "en_XX"},
    "zaya": {"num_experts_per_tok": 1},
    "mamba2": {"num_heads": 8},
}
# Settings that an architecture's defaults leave off.
VARIANTS = {
    "long rope": ("phi3", {"rope_parameters": _LONG_ROPE, "original_max_position_embeddings": SPAN}),
    "long rope on some layers": (
        "gemma3_text",
        {
            "layer_types": _MIXED,
            "rope_parameters": {"full_attention": _LONG_ROPE, "sliding_attention": {"rope_type": "default"}},
        },
    ),
    "dynamic rope": ("llama", {"rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 4.0}}),
    "temperature by place": ("llama4_text", {"attention_chunk_size": 200, "attn_scale": 2.0}),
    "shared keys": ("gemma4_text", {"layer_types": _MIXED, "num_kv_shared_layers": 2}),
    "low soft cap": ("gemma2", {"attn_logit_softcapping": 1.0}),
    "alibi": ("falcon", {"alibi": True}),
    "encoder": ("bert", {"is_decoder": False}),
    "two-way attention": ("gemma3_text", {"use_bidirectional_attention": True}),
}


@functools.cache
def tokenizer():
    """Token n is the word "n"."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(n): n for n in range(VOCABULARY)}, "3"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words)


def short_tokenizer(**settings):
    """SmolLM2's tokenizer with only its commonest tokens. It loads six times as fast as the whole one."""
    whole = _smol_tokenizer()
    spec = json.loads(whole.backend_tokenizer.to_str())
    vocabulary = {token: number for token, number in spec["model"]["vocab"].items() if number < SHORT_VOCABULARY}
    merges = [pair for pair in spec["model"]["merges"] if "".join(pair) in vocabulary]
    spec["model"] |= {"vocab": vocabulary, "merges": merges}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(spec)),
        **{**whole.special_tokens_map, "chat_template": whole.chat_template, **settings},
    )


@functools.cache
def _smol_tokenizer():
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def shrunk(kind):
    """The settings that make a configuration small."""
    usual = transformers.CONFIG_MAPPING[kind]()
    given = vars(usual)
    settings = {name: SMALL[name] for name in given.keys() & SMALL.keys() if not isinstance(given[name], list)}
    if "kv_lora_rank" in given:
        settings |= {"num_key_value_heads": 4} | ({"head_dim": 8} if "head_dim" in given else {})
    for name in usual.sub_configs:
        if (part := given.get(name)) is not None and part.model_type in transformers.CONFIG_MAPPING:
            settings[name] = {"model_type": part.model_type, **shrunk(part.model_type)}
    for name, value in given.items():
        if isinstance(value, list) and value and len(value) == getattr(usual, "num_hidden_layers", None):
            kinds = [one for at, one in enumerate(value) if one not in value[:at]]
            settings[name] = (kinds * 4)[:4]
    if "use_sliding_window" in given and "layer_types" in given:
        settings["layer_types"] = _MIXED
    return (
        settings | _NEEDS.get(kind, {}) | {name: True for name in ("use_sliding_window", "is_decoder") if name in given}
    )


def tiny(kind, **settings):
    config = transformers.AutoConfig.for_model(kind, **shrunk(kind) | settings)
    with torch.device("meta"):
        if (size := transformers.AutoModelForCausalLM.from_config(config).num_parameters()) > 2 * 10**7:
            raise ValueError(f"it keeps {size:,} parameters")
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    for parameter in model.parameters():
        # Gates and convolutions that start at zero would hide what they do.
        if not parameter.any():
            parameter.data.normal_(std=0.1)
    return model


def text(tokens):
    return "".join(f" {token}" for token in tokens)


def _work():
    draw = np.random.default_rng(1).integers(4, VOCABULARY, (4, 2 * SPAN + 5)).tolist()
    # Two long prompts share a long start; one ends just within a span, and one's options end on both sides of it.
    prompts = [draw[0], draw[0][: SPAN + 9] + draw[1][:14], draw[2][:5], draw[1][: SPAN - 6], draw[2][: SPAN - 2]]
    return prompts, [draw[3][:1], draw[3][1:3], draw[3][1:7]]


PROMPTS, OPTIONS = _work()
NEW_TOKENS = 5


def ours(model):
    """Log-likelihoods, greedy tokens, and the longest sequence that the packed path takes."""

    async def ask():
        backend = HuggingFace(name="tiny", in_memory=(model, tokenizer()), batch_tokens=64)
        await backend.open()
        try:
            options = tuple(map(text, OPTIONS))
            scored = await asyncio.gather(*(backend.likelihood(LikelihoodRequest(text(p), options)) for p in PROMPTS))
            written = await asyncio.gather(*(backend.generate(GenerationRequest(text(p), NEW_TOKENS)) for p in PROMPTS))
            tokens = [list(map(int, reply.text.split())) for reply in written]
            return np.array([reply.logprobs for reply in scored]), tokens, backend._engine.runtime.packed_limit
        finally:
            await backend.close()

    return asyncio.run(ask())


@torch.no_grad()
def own_logprobs(model):
    def one(prompt, option):
        logits = model(input_ids=torch.tensor([prompt + option[:-1]]), use_cache=False).logits[0, -len(option) :]
        return float(logits.float().log_softmax(-1)[range(len(option)), option].sum())

    return np.array([[one(prompt, option) for option in OPTIONS] for prompt in PROMPTS])


def own_replies(model):
    def one(prompt):
        ids = torch.tensor([prompt])
        settings = {"do_sample": False, "max_new_tokens": NEW_TOKENS, "forced_eos_token_id": None}
        tokens = model.generate(ids, attention_mask=torch.ones_like(ids), **settings)[0, len(prompt) :].tolist()
        return tokens[:-1] if tokens[-1] == SMALL["eos_token_id"] else tokens

    return list(map(one, PROMPTS))
