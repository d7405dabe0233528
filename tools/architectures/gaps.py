"""Completes a default config that leaves out a setting which its own model needs."""

from copy import deepcopy

import transformers as hf

from tools.architectures.shrink import configs_in

# By the name of the setting, for any config in which it is None.
GAPS = {
    "head_dim": lambda c: c.hidden_size // c.num_attention_heads,
    "num_key_value_heads": lambda c: c.num_attention_heads,
    "layer_types": lambda c: in_turn(c, "conv", "full_attention"),
    "mlp_layer_types": lambda c: in_turn(c, "dense", "sparse"),
    "vocabulary_map": {"<image>": 3},
    "deepstack_layer_map": [[0, 0]],
    "downsample_rate": "4/8",
    **dict.fromkeys(["vocab_size", "moe_intermediate_size", "indexer_head_dim"], 256),
    **dict.fromkeys(["num_experts", "n_routed_experts", "indexer_budget"], 8),
    **dict.fromkeys(["prediction_length", "context_length"], 8),
    **dict.fromkeys(["num_experts_per_tok", "top_k_experts", "indexer_compress_ratio"], 2),
    **dict.fromkeys(["n_shared_experts", "indexer_n_heads", "indexer_kv_heads"], 1),
}
# For any config that does not have the setting at all.
ABSENT = {
    "dropout_rate": 0.0,
    "initializer_range": 0.02,
    "spatial_merge_size": 2,
    "rope_theta": 10_000.0,
    "shared_expert_intermediate_size": 256,
    "num_key_value_heads": 1,
}


def completed(config):
    config = deepcopy(config)
    for part in configs_in(config):
        settings = vars(part)
        for key, value in GAPS.items():
            if key in settings and settings[key] is None:
                settings[key] = value(part) if callable(value) else value
        for key, value in ABSENT.items():
            settings.setdefault(key, value)
        # The DETR family asks for timm by default, but works with transformers' own backbones.
        if isinstance(settings.get("backbone_config"), hf.TimmBackboneConfig):
            settings["backbone_config"] = hf.ResNetConfig(out_indices=[2, 3, 4])
    return config


def in_turn(config, *kinds):
    return [kinds[index % len(kinds)] for index in range(config.num_hidden_layers)]
