"""Makes any config small, going by the names of its settings."""

import re
from copy import deepcopy

from transformers import PreTrainedConfig

LAYERS = re.compile(r"(^|_)(layers|n_layer|depth|num_blocks)$")
WIDTH = re.compile(
    r"(hidden|intermediate|embed|embedding|ffn|projection|proj|output|head|state)_sizes?($|_)"
    r"|(^|_)(dims?|channels?|width|lora_rank|units|filters|d_[a-z]+|n_embd|n_inner|dff)($|_)"
    r"|upsample_groups"
)
FEED_FORWARD = re.compile(r"intermediate_size|ffn_dim|^d_ff$")
TOKEN = re.compile(r"(token_id|token_index|pad_index|padding_idx)$")
VOCABULARY = 256
CAPS = {
    r"vocab|codebook_size|num_embeddings$": VOCABULARY,
    r"max_.*position|n_positions": 256,
    r"experts$": 8,
    r"experts_per_tok|top_?k$|n_group$|topk_group": 2,
    # So that one of the few layers has experts.
    r"first_k_dense|dense_layers$": 1,
}


def shrunken(config):
    """Copies of a config, each shrunk less than the last, for a constructor that is particular."""
    for cuts in [cut_layers, cut_counts], [cut_layers], [cut_counts], []:
        for divisor in 16, 8, 4, 2, 1:
            copy = deepcopy(config)
            for settings in map(vars, configs_in(copy)):
                cut_widths(settings, divisor, 16 if cuts else divisor)
                for cut in cuts:
                    cut(settings)
            yield copy


def configs_in(config):
    yield config
    for value in vars(config).values():
        if isinstance(value, PreTrainedConfig):
            yield from configs_in(value)


def cut_widths(settings, divisor, feed_forward):
    """One divisor keeps the sums and products that tie widths. Few tie a feed-forward width."""
    for key, value in settings.items():
        if WIDTH.search(key):
            settings[key] = divided(value, feed_forward if FEED_FORWARD.search(key) else divisor)


def divided(value, divisor):
    if isinstance(value, list | tuple):
        return [divided(item, divisor) for item in value]
    return value // divisor if type(value) is int and value >= 2 * divisor else value


def cut_layers(settings):
    """Keeps the first layers, and enough of them to have one of each kind."""
    before = dict(settings)
    for key, count in before.items():
        if not LAYERS.search(key) and key != "depths":
            continue
        if type(count) is int and count > 2:
            lists = {k: v for k, v in before.items() if is_list(v, str | int) and len(v) == count}
            kinds = [v for v in lists.values() if len(set(v)) <= 4]
            settings[key] = kept = max([2, *(v.index(x) + 1 for v in kinds for x in v)])
            settings.update({k: v[:kept] for k, v in lists.items()})
        elif key == "depths" and is_list(count, int):
            settings[key] = [min(depth, 2) for depth in count]


def cut_counts(settings):
    for key, value in settings.items():
        if type(value) is not int:
            continue
        if TOKEN.search(key):
            settings[key] = min(value, VOCABULARY - 1)
        elif caps := [cap for pattern, cap in CAPS.items() if re.search(pattern, key)]:
            settings[key] = min(value, caps[0])


def is_list(value, kind):
    return isinstance(value, list | tuple) and all(isinstance(x, kind) for x in value)
