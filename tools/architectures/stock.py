"""Finds, for a model type, a tiny model that transformers' own constructor can build."""

import re
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from importlib.util import find_spec
from inspect import isclass
from itertools import product

import torch
import transformers as hf
from transformers.models.auto import modeling_auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

from fillox.torch._names import slots
from tools.architectures.gaps import completed
from tools.architectures.shrink import shrunken

MODEL_TYPES = sorted(CONFIG_MAPPING_NAMES)
MOST_BYTES = 300 << 20
FULLEST_FIRST = ["ForConditional", "ForPreTraining", "ForCausalLM|LMHead", "MaskedLM", "For[A-Z]"]


class Unsuitable(Exception):
    """A reason of this tool's own to pass over a model."""


def model_classes(model_type):
    """Those of the auto mappings, and others that take its config. The fullest comes first."""
    names = []
    for title, mapping in vars(modeling_auto).items():
        if title.startswith("MODEL_") and title.endswith("_MAPPING_NAMES"):
            found = mapping.get(model_type, ())
            names += [found] if isinstance(found, str) else found
    mapped = [getattr(hf, name) for name in names if hasattr(hf, name)]
    # A class without a head may be a mere part, which must not pass for a mapped whole.
    others = [
        x for x in classes_taking(hf.CONFIG_MAPPING[model_type]) if not (mapped and all(rank(x)))
    ]
    return sorted(dict.fromkeys(mapped + others), key=rank)


def classes_taking(config_class):
    name = config_class.__module__.replace(".configuration_", ".modeling_")
    return [
        x
        for x in (vars(import_module(name)).values() if find_spec(name) else ())
        if isclass(x) and issubclass(x, hf.PreTrainedModel) and x.config_class is config_class
        if "pretrainedmodel" not in x.__name__.lower()
    ]


def rank(model_class):
    return [not re.search(part, model_class.__name__) for part in FULLEST_FIRST]


def tiny_model(model_type):
    """A factory of the fullest class that can be built, its model at seed 0, and a label."""
    if not (classes := model_classes(model_type)):
        raise Unsuitable("no model class takes this config")
    default, errors = hf.CONFIG_MAPPING[model_type](), []
    for index, complete in product(range(len(classes)), [False, True]):
        try:
            factory, model = smallest(classes[index:], completed(default) if complete else default)
        except Exception as error:
            errors.append(error)
        else:
            instead = f" (in place of {classes[0].__name__})" if index else ""
            return factory, model, type(model).__name__ + instead
    raise errors[0]


def smallest(classes, config):
    too_large = None
    for small in shrunken(config):
        try:
            factory = factory_of(fullest(*classes, config=small), small)
            return factory, build(factory, seed=0)
        except ImportError:
            raise
        except Unsuitable as error:
            too_large = too_large or error
        except Exception as error:
            last = error
    # The last config is not shrunk, so its error is transformers' own.
    raise too_large or last


def fullest(first, *others, config):
    """`first`, unless its name misleads, as that of a classifier with one of CLIP's two towers."""
    counts = {first: 1.25 * count_tensors(first, config)}
    for other in others:
        with suppress(Exception):
            counts[other] = count_tensors(other, config)
    return max(counts, key=counts.get)


def count_tensors(model_class, config):
    """On the meta device, so that a model that is too large is never allocated."""
    with torch.device("meta"):
        tensors = {slot.tensor for slot in slots(factory_of(model_class, config)())}
    if (size := sum(x.nbytes for x in tensors)) > MOST_BYTES:
        raise Unsuitable(f"too large when shrunk: {size >> 20} MiB")
    return len(tensors)


def factory_of(model_class, config):
    # Constructors write to their config.
    return lambda: model_class(deepcopy(config))


def build(factory, seed):
    """The stock model. Memory that it never writes holds NaN, or the largest integer."""
    torch.manual_seed(seed)
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        return factory()
    finally:
        torch.use_deterministic_algorithms(False)
