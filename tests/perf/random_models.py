"""Today's architectures with random weights: 12 layers, width 576, and SmolLM2's vocabulary and tokenizer."""

import torch
import transformers

_COMMON = {"num_hidden_layers": 12, "hidden_size": 576, "intermediate_size": 1536, "vocab_size": 49152}
_COMMON |= {"num_attention_heads": 9, "num_key_value_heads": 3, "head_dim": 64, "max_position_embeddings": 8192}
_COMMON |= {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
FAMILIES = {
    "Llama": ("llama", {}),
    "Qwen3.5": ("qwen3_5_text", {"linear_num_key_heads": 8, "linear_num_value_heads": 8}),
    "LFM2": ("lfm2", {"layer_types": ["conv", "conv", "full_attention"] * 4, "block_auto_adjust_ff_dim": False}),
    "Gemma 2": ("gemma2", {}),
    "gpt-oss": ("gpt_oss", {"num_local_experts": 8, "num_experts_per_tok": 2, "intermediate_size": 576}),
    "Mamba-2": ("mamba2", {"num_heads": 18, "n_groups": 1}),
    "Jamba": ("jamba", {"num_experts": 1, "attn_layer_period": 4, "attn_layer_offset": 2, "use_mamba_kernels": False}),
    "BLOOM": ("bloom", {"n_layer": 12, "n_head": 9}),
}


def saved(family, scratch):
    """Returns the model's folder."""
    folder = scratch / "models" / family.replace(" ", "")
    if not folder.exists():
        kind, settings = FAMILIES[family]
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **_COMMON | settings)
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M").save_pretrained(folder)
    return str(folder)
