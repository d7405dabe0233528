"""Schemes for frameworks that do not store their weights as PyTorch does."""

import copy
import math
from dataclasses import dataclass

from fillox.engine.core.checks import Immutable
from fillox.engine.core.part import Shape
from fillox.engine.elementwise.components import sets_variance
from fillox.engine.rules import BuiltInRule, Distribution, Rule
from fillox.engine.structured.axes import sizes
from fillox.engine.tensor import resolve
from fillox.schemes.compat._shared import FrameworkRule
from fillox.schemes.layouts import Layout, LayoutName, check_layout, roles


def in_layout(rule: Rule, layout: Layout, instead_of: LayoutName = "out_in") -> Rule:
    """The rule with `layout`, if it is one of fillox's and its layout was `instead_of`."""
    if isinstance(rule, type) or not hasattr(rule, "resolve"):
        resolve(rule, ())  # Raises the usual error now, and not at the first use.
    check_layout(layout)
    if layout == instead_of or not getattr(type(rule), "_is_ours", False):
        return rule
    if isinstance(rule, FrameworkRule) and instead_of == "out_in":
        return _reordered(rule, layout)
    if isinstance(rule, Immutable) and getattr(rule, "layout", None) == instead_of:
        # Unlike dataclasses.replace, a copy keeps the preset's name for errors.
        rule = copy.copy(rule)
        rule._set(layout=layout)
    return rule


def _reordered(rule: FrameworkRule, layout: Layout) -> Rule:
    # Only BigDL's rules have a format. Caffe's all read (out, in, kernel...).
    order = getattr(rule, "format", "out_in")
    if order.startswith("gp_"):
        raise ValueError(
            f"{rule!r} needs an axis of groups, which a weight in layout {layout!r} lacks. "
            "Use VarianceScaling with groups=."
        )
    return rule if order == "default" else _Reordered(rule, layout, order.startswith("out_in"))


@dataclass(frozen=True, repr=False)
class _Reordered(BuiltInRule):
    """Shows a compat rule the shape as its own framework would store it.

    That is enough, because all of them are element-wise.
    """

    rule: FrameworkRule
    layout: Layout
    outputs_first: bool

    def __repr__(self) -> str:
        return repr(self.rule)

    @property
    def _sets_variance(self) -> bool:
        return sets_variance(self.rule)

    def resolve(self, shape: Shape) -> Distribution:
        if len(shape) >= 2:
            axes = roles(self.layout, shape)
            sides = (
                (axes.outputs, axes.inputs) if self.outputs_first else (axes.inputs, axes.outputs)
            )
            shape = (*(math.prod(sizes(shape, side)) for side in sides), *sizes(shape, axes.kernel))
        return self.rule.resolve(shape)
