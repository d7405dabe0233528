"""The outcome for one architecture."""

import re
import warnings
from functools import partial
from pathlib import Path
from traceback import extract_tb
from typing import NamedTuple

import torch
import transformers as hf

import fillox.torch
from tools.architectures.compare import Mismatch, compare
from tools.architectures.stock import Unsuitable, build, tiny_model

BUILT, ALLOWED, SKIPPED, FAILED = "built", "allowed", "skipped", "FAILED"
MODELS = Path(hf.__file__).parent / "models"


class Outcome(NamedTuple):
    status: str
    note: str


def check(model_type):
    """Yields before each stage the outcome if it never ends, and at last the true one."""
    torch.set_num_threads(1)
    hf.logging.set_verbosity(hf.logging.CRITICAL)
    warnings.simplefilter("ignore")

    yield Outcome(SKIPPED, "the stock constructor")
    try:
        factory, stock, name = tiny_model(model_type)
    except Exception as error:
        yield Outcome(SKIPPED, cause(error))
        return

    yield Outcome(FAILED, name)
    try:
        fillox.torch.record(factory)
        ours, allowed = materialized(factory)
        compare(ours, stock, partial(build, factory), "allow_uninitialized" in allowed)
    except Exception as error:
        yield Outcome(FAILED, f"{name}: {cause(error)}")
    else:
        yield Outcome(ALLOWED if allowed else BUILT, "; ".join([name, *allowed.values()]))


def materialized(factory):
    """The model, and each option that fillox asked for, with its reason."""
    allowed = {}
    while True:
        try:
            options = dict.fromkeys(allowed, True)
            return fillox.torch.materialize(factory, seed=0, threads=1, **options), allowed
        except ValueError as error:
            asked = re.search(r"(allow_uninitialized|allow_foreign)=True", str(error))
            if not asked or asked[1] in allowed:
                raise
            allowed[asked[1]] = f"{asked[1]}: {str(error).partition('. ')[0]}"


def cause(error):
    """One line: the error, and the last line of a model's code that led to it."""
    text = " ".join(str(error).split())[:300]
    if isinstance(error, Mismatch | Unsuitable):
        return text
    if isinstance(error, ImportError):
        return re.split(r" but |\. ", text)[0]
    frames = [x for x in extract_tb(error.__traceback__) if MODELS in Path(x.filename).parents]
    where = [f"at {Path(x.filename).name}:{x.lineno}: {x.line}" for x in frames[-1:]]
    return " ".join([f"{type(error).__name__}: {text}", *where])
