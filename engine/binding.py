"""How a rule's arrays line up with the elements that an output holds."""

from collections.abc import Sequence

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.checks import placed
from fillox.engine.core.part import Part, Shape, everything
from fillox.engine.core.source import Source
from fillox.engine.elementwise.parameters import Local, shape_of
from fillox.engine.staging import BadElementError, Staged


def require_broadcast(distribution: Staged, part: Part, local: bool) -> None:
    """Check the shapes of either the `Local` arrays or the others."""
    read = distribution._part_read(part)
    target = read.shape if local else read.whole
    for name in distribution._arrays:
        if isinstance(given := getattr(distribution, name), Local) != local:
            continue
        pairs = zip((shape := shape_of(given))[::-1], target[::-1], strict=False)
        if len(shape) <= len(target) and all(n in (1, size) for n, size in pairs):
            continue
        problem = f"{name} has shape {shape}, which does not broadcast to"
        if local:
            raise ValueError(f"{problem} {target}, that of the part being filled.")
        raise ValueError(
            f"{problem} the whole shape {target}. If it covers only the part at index=, "
            "wrap it in fillox.Local."
        )


def _chosen(distribution: Staged, name: str, part: Part) -> Part:
    """What is read of an array, once it has been broadcast."""
    read = distribution._part_read(part)
    return everything(read.shape) if isinstance(getattr(distribution, name), Local) else read


def sources(distribution: Staged, arrays: Sequence[Buffer], part: Part) -> list[Source]:
    """For a part that is not empty."""
    chosen = (_chosen(distribution, name, part) for name in distribution._arrays)
    return [Source.of(x, read.whole).at(read) for x, read in zip(arrays, chosen, strict=True)]


def explained(fault: BadElementError, distribution: Staged, part: Part) -> Exception:
    """The error, with the element's index in each array that it concerns."""

    def element(name: str) -> str:
        read, place = _chosen(distribution, name, part), iter(fault.place)
        shape: Shape = shape_of(getattr(distribution, name))
        places = [next(place, None) if kept else 0 for kept in read.kept]
        axes = zip(shape[::-1], read.selections[::-1], places[::-1], strict=False)
        index = [int(chosen[i]) * (n > 1) for n, chosen, i in axes if i is not None]
        return f"{name}{index[::-1] or ''}"

    return placed(", ".join(map(element, fault.fields)), fault.error)
