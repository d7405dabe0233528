"""A Keras 3 initialiser that is saved and reloaded with its model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from fillox._fill import sample
from fillox._parse.rules import parse_rule
from fillox.engine.core.checks import brief
from fillox.engine.core.stream import Name, Seed, Stream, as_key, as_stream
from fillox.engine.process.forks import imported
from fillox.engine.rules import Rule
from fillox.schemes.adapting import in_layout
from fillox.schemes.layouts import Axes, Layout

try:
    import keras  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError(
        "fillox.keras needs Keras, and the back end that KERAS_BACKEND names: "
        "pip install 'fillox[keras]'"
    ) from error

__all__ = ["Initializer"]


# EinsumDense, and so attention, tells its kernel's axes only to a VarianceScaling.
@keras.saving.register_keras_serializable("fillox")
class Initializer(keras.initializers.VarianceScaling):  # type: ignore[misc]
    """A Keras initialiser whose values are those of `fillox.sample`, on any back end.

    Import `fillox.keras` before loading a model that holds one.

    Parameters
    ----------
    rule : Rule
        To be saved, it must be one of fillox's own, with no array for a parameter.
    seed : int, Stream, numpy.random.SeedSequence or numpy.random.Generator, optional
        With none, it takes one as Keras's initialisers do, and each clone takes another.
    name : str or int
        Picks one of the seed's independent streams.
    layout : {"in_out", "out_in", "transposed"} or Axes
        Replaces a scheme's "out_in". In an `EinsumDense`, "in_out" means the equation's axes.

    Examples
    --------
    >>> import keras
    >>> init = fx.keras.Initializer(fx.kaiming_normal(), seed=42)
    >>> layer = keras.layers.Dense(4, use_bias=False, kernel_initializer=init)
    >>> layer.build((None, 8))
    >>> expected = fx.sample((8, 4), fx.kaiming_normal(layout="in_out"), seed=42)
    >>> np.array_equal(layer.get_weights()[0], expected)
    True
    """

    def __init__(
        self, rule: Rule, seed: Seed | None = None, name: Name = "", layout: Layout = "in_out"
    ) -> None:
        # Only checks, made before a seed is drawn.
        in_layout(rule, layout)
        as_key(0, name)
        given = None if seed is None else as_stream(seed)
        super().__init__(seed=None if given is None else given.seed)
        self._rule, self._layout, self._is_seeded = rule, layout, given is not None
        self._stream = given or Stream(self.seed)
        self._name = name if isinstance(name, str) else int(name)

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        """A tensor of Keras's back end. Each call gives the same values.

        Parameters
        ----------
        shape : tuple of int
            That of the whole weight.
        dtype : dtype, optional
            `keras.config.floatx()` by default.

        Examples
        --------
        >>> init = fx.keras.Initializer(fx.Normal(), seed=42, name="w")
        >>> np.array_equal(init((8, 4)), fx.sample((8, 4), fx.Normal(), seed=42, name="w"))
        True
        """
        dtype, stream = keras.backend.standardize_dtype(dtype), self._stream.child(self._name)
        rule = in_layout(self._rule, self._layout)
        if keras.backend.backend() == "jax":
            # Keras makes a large sharded variable under jax.jit.
            return imported("fillox.jax")._initial(rule, stream, shape, dtype)
        values = sample(shape, rule, seed=stream, dtype=dtype)
        # torch cannot take NumPy's float8. The round trip is exact.
        values = values.astype("float32") if dtype.startswith("float8") else values
        return keras.ops.convert_to_tensor(values, dtype)

    def get_config(self) -> dict[str, Any]:
        """What a saved model holds. Every later release reads it.

        Examples
        --------
        >>> config = fx.keras.Initializer(fx.Normal(std=0.02), seed=42).get_config()
        >>> config["rule"], config["seed"]
        ('Normal(mean=0.0, std=0.02)', 42)
        """
        layout: Any = self._layout
        if isinstance(layout, Axes):
            layout = {role: list(axes) for role, axes in asdict(layout).items()}
        stream = asdict(self._stream) | ({} if self._is_seeded else {"seed": None})
        return {"rule": _stored(self._rule), **stream, "name": self._name, "layout": layout}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The initialiser that `config` describes. Its rule is parsed, and never evaluated.

        Parameters
        ----------
        config : dict
            From `get_config`. `EinsumDense` adds "input_axes" and "output_axes".

        Examples
        --------
        >>> init = fx.keras.Initializer(fx.Normal(), seed=42)
        >>> np.array_equal(fx.keras.Initializer.from_config(init.get_config())((4,)), init((4,)))
        True
        """
        rest = dict(config)
        rule = _restored(rest.pop("rule", None))
        name, layout = rest.pop("name", ""), rest.pop("layout", "in_out")
        stream = {x.name: rest.pop(x.name) for x in fields(Stream) if x.name in rest}
        inputs, outputs = rest.pop("input_axes", None), rest.pop("output_axes", None)
        if rest:
            raise ValueError(
                f"this fillox does not know {brief(list(rest))} in an Initializer's config, "
                "which a later release may have written."
            )
        layout = Axes(**layout) if isinstance(layout, Mapping) else layout
        if inputs is not None and outputs is not None:
            axes = Axes(inputs, outputs)
            rule = in_layout(rule, axes, instead_of="in_out")
            layout = axes if layout == "in_out" else layout
        return cls(rule, None if stream.get("seed") is None else Stream(**stream), name, layout)


@dataclass(eq=False)
class _UnsavableRule:
    """Takes a rule that has no text through Keras's cloning, as the one key of a dict.

    Keras serialises a config's values even to clone a layer, but leaves keys alone. JSON refuses
    such a key, so no file is ever written that could not be loaded.
    """

    rule: Rule


def _stored(rule: Rule) -> str | dict[_UnsavableRule, None]:
    if getattr(type(rule), "_is_ours", False) and not getattr(rule, "_arrays", ()):
        with suppress(ValueError):
            parse_rule(text := repr(rule))
            return text
    if _is_saving():
        raise ValueError(
            f"cannot save the rule {brief(rule)}: a model holds only fillox's own rules, as short "
            "text with no arrays. Use model.save_weights, or a built-in rule."
        )
    return {_UnsavableRule(rule): None}


def _restored(stored: Any) -> Rule:
    held = next(iter(stored), None) if isinstance(stored, Mapping) else None
    return held.rule if isinstance(held, _UnsavableRule) else parse_rule(stored)


_PROBE = keras.initializers.Zeros()


def _is_saving() -> bool:
    """Only while it saves a model does Keras mark an object that it meets twice."""
    keras.saving.serialize_keras_object(_PROBE)
    return "shared_object_id" in keras.saving.serialize_keras_object(_PROBE)
