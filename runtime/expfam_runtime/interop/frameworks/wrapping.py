"""The plain Python behind the wrapped classes of both frameworks."""

from typing import Any

from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.interop.frameworks.operations import can_cross
from expfam_runtime.interop.frameworks.saturation import kept_names


def require_family(family: Any) -> Any:
    """Return the class of a family, or raise a TypeError for anything else."""
    if isinstance(family, type) and issubclass(family, Family) and hasattr(family, "definition"):
        return family
    raise ArgumentError(f"wrap takes the class of a family, not {family!r}")


def namespace(family: type[Family], module: str) -> dict[str, Any]:
    """Return the attributes of the class that wraps a family."""

    def attribute(name: str) -> property:
        return property(lambda self: self._parameter(name), doc=f"The parameter {name}.")

    return {
        # The example at its end is one of the NumPy class.
        "__doc__": (family.__doc__ or "").rsplit("Examples\n", 1)[0].rstrip(),
        "__module__": module,
        "_family": family,
        "_definition": family.definition,
        "_kept_names": kept_names(family.definition),
        "_can_cross": can_cross(family.definition),
        **{name: attribute(name) for name in family.definition.domains},
    }


def broadcast(*shapes: Shape) -> Shape:
    """The shape to which batches broadcast, in plain Python so that a compiler can follow it."""
    whole = [1] * max([len(shape) for shape in shapes])
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if whole[axis] == 1:
                whole[axis] = shape[axis]
            elif shape[axis] != 1 and shape[axis] != whole[axis]:
                listed = " and ".join([str(tuple(shape)) for shape in shapes])
                raise InputError(f"the batch shapes {listed} do not broadcast together")
    return tuple(whole)
