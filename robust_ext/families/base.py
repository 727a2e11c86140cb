"""A family as a value: its shapes, its identity, and its generator in the core."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from robust_ext import checks, priors
from robust_ext._core import capsule
from robust_ext._core.generator import Generator, UnitVariance
from robust_ext._core.members import Members
from robust_ext.families.shapes import Domain, Shape, Tail, as_shape
from robust_ext.families.tabulation import tabulate
from robust_ext.priors import ScalarPrior

MOST_DIMENSIONS = 1000
_TABLE_COST = 2.0  # nanoseconds a residual, as `Generator.cost` counts them
CoreShapes = list[float | tuple[float, float]]

_kinds: dict[str, type[FamilyValue]] = {}


class FamilyValue:
    """The half of `Family` that does not evaluate anything."""

    _core: ClassVar[Callable[..., Generator]]
    _shapes: dict[str, Shape]
    _options: dict[str, Any]
    unit_variance: bool

    def __init__(self, *, unit_variance: bool = False) -> None:
        self._define({}, unit_variance)

    def __init_subclass__(cls) -> None:
        _kinds.setdefault(cls.__name__, cls)

    def _define(self, shapes: Mapping[str, Any], unit_variance: bool, **options: Any) -> None:
        """Check and store a constructor's arguments. An option that is None is at its default."""
        if unit_variance not in (True, False):
            raise TypeError(f"unit_variance must be True or False, not {unit_variance!r}")
        checked = {name: as_shape(name, value) for name, value in shapes.items()}
        vars(self).update(checked, **options, unit_variance=bool(unit_variance))
        given = {name: value for name, value in options.items() if value is not None}
        vars(self).update(
            _shapes=checked, _options=given | ({"unit_variance": True} if unit_variance else {})
        )
        self.shape_priors(1)

    def _domains(self, dim: int) -> dict[str, Domain]:
        """The domain of each shape, in the order that the core takes them."""
        return {}

    def _tail(self, dim: int, *shapes: float) -> Tail:
        raise NotImplementedError

    def _build(self, dim: int, shapes: CoreShapes) -> Generator:
        return type(self)._core(dim, shapes)

    def shape_priors(self, dim: int = 1) -> dict[str, ScalarPrior]:
        """The prior of each learned shape, cut to the shape's domain in `dim` dimensions."""
        return dict(_shape_priors(self, _dimension(dim)))

    @property
    def learned(self) -> dict[str, ScalarPrior]:
        """The prior of each learned shape, in one dimension. Empty if all are fixed."""
        return self.shape_priors(1)

    def with_shapes(self, **values: Shape) -> Self:
        """The same family with these shapes replaced, usually to fix those that were learned."""
        for name in values:
            if name not in self._shapes:
                raise ValueError(f"{self!r} has no shape {name!r}; {checks.suggestion(name, self._shapes)}")
        arguments: dict[str, Any] = self._shapes | values | self._options
        return type(self)(**arguments) if values else self

    @property
    def tail(self) -> Tail:
        """The behaviour of the tail in one dimension; see `tail_in`."""
        return self.tail_in(1)

    def tail_in(self, dim: int) -> Tail:
        """The tail in `dim` dimensions. For learned shapes, what holds wherever the priors have mass."""
        learned = self.shape_priors(dim)
        ranges: list[Any] = [
            learned[name].support if name in learned else [v] for name, v in self._shapes.items()
        ]
        return Tail.common_to([self._tail(dim, *corner) for corner in itertools.product(*ranges)])

    def generator(self, dim: int = 1) -> Generator:
        """The compiled form of the family, shared by all equal families."""
        return _fastest_generator(self, _dimension(dim))

    def capsule(self, dim: int = 1) -> object:
        """The family for other Cython packages; `robust_ext/c_api.pxd` says how to use it."""
        return capsule.export(self.generator(dim))

    def members(self, shapes: ArrayLike, dim: int = 1) -> Members:
        """The standard member at each row of `shapes`, an (m, len(learned)) array such as posterior draws."""
        return Members(_generator(self, _dimension(dim)), shapes)

    def _standard(self, dim: int) -> Members:
        return _standard(self, _dimension(dim))

    def to_dict(self) -> dict[str, Any]:
        """A description in JSON types, which `from_dict` turns back into the family."""
        shapes = {name: v.to_dict() if isinstance(v, ScalarPrior) else v for name, v in self._shapes.items()}
        return {"family": type(self).__name__, **shapes, **self._options}

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        learned: Any = {name: priors.from_dict(v) for name, v in arguments.items() if isinstance(v, Mapping)}
        return cls(**arguments | learned)

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        return type(self), *self._shapes.values(), *self._options.items()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FamilyValue) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; see with_shapes")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return from_dict, (self.to_dict(),)

    def _shown(self) -> list[str]:
        return [repr(value).removesuffix(".0") for value in self._shapes.values()]

    def __repr__(self) -> str:
        options = [f"{name}={value!r}".removesuffix(".0") for name, value in self._options.items()]
        return f"{type(self).__name__}({', '.join(self._shown() + options)})"


def from_dict(description: Mapping[str, Any]) -> Any:
    """The family that `Family.to_dict` described."""
    arguments = dict(description)
    kind = arguments.pop("family", None)
    if kind not in _kinds or kind == "Family":
        raise ValueError(f"{kind!r} is not a known family")
    return _kinds[kind]._from_arguments(arguments)


def _dimension(dim: Any) -> int:
    if checks.count("dim", dim) > MOST_DIMENSIONS:
        raise ValueError(f"dim must be at most {MOST_DIMENSIONS}, not {dim}")
    return int(dim)


@lru_cache(maxsize=256)
def _shape_priors(family: FamilyValue, dim: int) -> dict[str, ScalarPrior]:
    where = f" in {dim} dimensions" * (dim > 1) + " with unit_variance=True" * family.unit_variance
    domains = family._domains(dim)
    shapes = {name: domains[name].restrict(name, value, where) for name, value in family._shapes.items()}
    if family.unit_variance:
        typical = [value.median if isinstance(value, ScalarPrior) else value for value in shapes.values()]
        if family._tail(dim, *typical).moments <= 2:
            raise ValueError(
                f"unit_variance=True needs a finite variance, which {type(family).__name__} lacks"
            )
    return {name: value for name, value in shapes.items() if isinstance(value, ScalarPrior)}


@lru_cache(maxsize=256)
def _generator(family: FamilyValue, dim: int) -> Generator:
    learned, domains = family.shape_priors(dim), family._domains(dim)
    shapes: list[Any] = [domains[name].ends if name in learned else v for name, v in family._shapes.items()]
    try:
        generator = family._build(dim, shapes)
    except ValueError as error:
        raise ValueError(f"{family!r} is no distribution with dim={dim}: {error}") from None
    return UnitVariance(generator) if family.unit_variance else generator


@lru_cache(maxsize=256)
def _fastest_generator(family: FamilyValue, dim: int) -> Generator:
    """A fixed generator that costs more than a table is replaced by one, if its tail ends within reach."""
    generator = _generator(family, dim)
    if generator.n_shapes or generator.cost <= _TABLE_COST or family.tail_in(dim).moments < 0.1:
        return generator
    exact = family._standard(dim)
    return tabulate(lambda u: exact.log_density(np.sqrt(2 * u))).generator(dim)


@lru_cache(maxsize=64)
def _standard(family: FamilyValue, dim: int) -> Members:
    if family.learned:
        example = ", ".join(f"{name}=..." for name in family.learned)
        raise ValueError(
            f"{family!r} learns {checks.listing(family.learned)}, so it is not one distribution; "
            f"fix the shape first, with .with_shapes({example})"
        )
    return family.members([()], dim)
