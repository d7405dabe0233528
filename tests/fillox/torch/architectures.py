"""Tiny transformers models. Their sizes divide unevenly among three ranks."""

import transformers as hf

TOKENS = {"vocab_size": 100, "pad_token_id": 61, "bos_token_id": 1, "eos_token_id": 2}
LAYERS = {"hidden_size": 32, "intermediate_size": 44, "num_hidden_layers": 2}
ENCODER = LAYERS | {"num_attention_heads": 2}
DECODER = ENCODER | TOKENS | {"num_key_value_heads": 2}

ARCHITECTURES = {
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**DECODER)),
    "gpt2": lambda: hf.GPT2LMHeadModel(
        hf.GPT2Config(n_embd=32, n_layer=2, n_head=2, n_positions=16, **TOKENS)
    ),
    "mixtral": lambda: hf.MixtralForCausalLM(hf.MixtralConfig(num_local_experts=4, **DECODER)),
    "gemma": lambda: hf.GemmaForCausalLM(hf.GemmaConfig(head_dim=16, **DECODER)),
    "bert": lambda: hf.BertForMaskedLM(hf.BertConfig(**ENCODER, **TOKENS)),
    "vit": lambda: hf.ViTForImageClassification(
        hf.ViTConfig(image_size=16, patch_size=4, **ENCODER)
    ),
    "t5": lambda: hf.T5ForConditionalGeneration(
        hf.T5Config(
            vocab_size=100, d_model=32, d_kv=8, d_ff=44, num_layers=2, decoder_start_token_id=0
        )
    ),
    "mamba": lambda: hf.MambaForCausalLM(
        hf.MambaConfig(vocab_size=100, hidden_size=32, num_hidden_layers=2)
    ),
}
