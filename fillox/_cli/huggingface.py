"""Turns a Hugging Face config.json into a checkpoint's tensors. It runs no code that one names."""

import itertools
import json
import os
import re
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fillox._files.documents import json_table, read_text, typed
from fillox._files.entries import Entry
from fillox._files.header import require_few_tensors
from fillox._files.spec import MAX_SPEC_BYTES
from fillox.engine.core.checks import brief, within
from fillox.engine.core.dtypes import DType
from fillox.engine.core.stream import Stream

MAX_LAYERS = 10_000

_NAMES_CODE = re.compile(r"auto_map|configuration_files|_?(attn|experts)_implementation\w*")
"""Keys that can point to code, or to a file that does. None of them shapes a weight."""
_COUNTS_LAYERS = re.compile(r"(n|num|encoder|decoder)_(\w+_)?(layers?|blocks)|depth")
_DEFAULT_CLASSES = "MODEL_FOR_PRETRAINING_MAPPING", "MODEL_FOR_CAUSAL_LM_MAPPING", "MODEL_MAPPING"


def read_config(
    path: Path, root: Stream, dtype: DType | None, threads: int | None, allow_uninitialized: bool
) -> tuple[list[Entry], dict[str, bytes]]:
    """The model's tensors, and the files to go beside them."""
    with within(path):
        table = _vetted(json_table(read_text(path, MAX_SPEC_BYTES), "it"))
        if "model_type" not in table:
            raise ValueError("it has no model_type, so it is not a transformers model's config.")
        transformers = _import_transformers()
        from fillox.torch import record

        try:
            config = _load(transformers, table)
            model_class = _model_class(transformers, config)
            plan = record(lambda: _build(model_class, config))
            chosen = config.dtype if dtype is None else dtype.name
            _, entries, files = plan._checkpoint(root, chosen, allow_uninitialized, threads=threads)
        except Exception as error:
            # A model's constructor meets a bad setting with any exception at all.
            cause = str(error).replace("allow_uninitialized=True", "--allow-uninitialized")
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            raise ValueError(f"cannot build its model: {kind}{cause}") from None
    if (settings := path.with_name("generation_config.json")).is_file():
        with within(settings):
            files[settings.name] = read_text(settings, MAX_SPEC_BYTES).encode()
    return entries, files


def _vetted(table: dict[str, Any]) -> dict[str, Any]:
    """Works in place, at any depth, since a model's parts have configs of their own."""
    pending: list[Any] = [table]
    while pending:
        if isinstance(found := pending.pop(), list):
            pending += found
        elif isinstance(found, dict):
            for key, value in list(found.items()):
                if _NAMES_CODE.fullmatch(key):
                    del found[key]
                elif key == "quantization_config" and value:
                    raise ValueError("it is for a quantised model. Remove its quantization_config.")
                elif type(value) is int and value > MAX_LAYERS and _COUNTS_LAYERS.fullmatch(key):
                    raise ValueError(f"{brief(key)} is over the limit of {MAX_LAYERS:,} layers.")
            pending += found.values()
    return table


def _import_transformers() -> Any:
    if not (find_spec("torch") and find_spec("transformers")):
        raise ImportError(
            "a config.json needs torch and transformers: pip install 'fillox[transformers]'"
        )
    # Some configs name a backbone on the Hub. This is read on import.
    os.environ["HF_HUB_OFFLINE"] = "1"
    import transformers

    return transformers


def _load(transformers: Any, table: dict[str, Any]) -> Any:
    if (kind := typed("model_type", table["model_type"], str)) not in transformers.CONFIG_MAPPING:
        raise _not_built_in(transformers, f"model type {brief(kind)}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(table))
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _model_class(transformers: Any, config: Any) -> Any:
    if not config.architectures:
        for mapping in (getattr(transformers, name) for name in _DEFAULT_CLASSES):
            if type(config) in mapping:
                found = mapping[type(config)]
                return found[0] if isinstance(found, tuple) else found
        raise ValueError('it names no class. Add one, as in "architectures": ["LlamaForCausalLM"].')
    name = typed("an architecture", typed("architectures", config.architectures, list)[0], str)
    found = getattr(transformers, name, None)
    if not (isinstance(found, type) and issubclass(found, transformers.PreTrainedModel)):
        raise _not_built_in(transformers, f"model class {brief(name)}")
    return found


def _not_built_in(transformers: Any, what: str) -> ValueError:
    return ValueError(
        f"transformers {transformers.__version__} has no {what}, and a config's own code is never "
        "run. Upgrade transformers, or use fillox.torch.record(factory).save(...) in Python."
    )


def _build(model_class: Any, config: Any) -> Any:
    """Stops at the limit on tensors, however many the config asks for."""
    from torch.nn.modules.module import register_module_parameter_registration_hook

    count = itertools.count(1)
    with register_module_parameter_registration_hook(lambda *_: require_few_tensors(next(count))):
        return model_class(config)
