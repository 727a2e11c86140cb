"""The names of a model's parameters, and the priors that the user's arguments give them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from robust_ext import checks, priors
from robust_ext.joint_prior import CoefficientPrior
from robust_ext.limits import LARGEST_VALUE
from robust_ext.observations import Floats, Layout

Scale: TypeAlias = "Floats | priors.Prior"

_FLAT = priors.Flat()
_JEFFREYS = priors.Jeffreys()


def distinct(names: Iterable[str], taken: Iterable[str], tag: str) -> tuple[str, ...]:
    """`names`, with " (tag)" added to any that is `taken` or repeated."""
    seen = dict.fromkeys(taken)
    start = len(seen)
    for name in names:
        while name in seen:
            name = f"{name} ({tag})"
        seen[name] = None
    return tuple(seen)[start:]


def column_names(layout: Layout) -> tuple[str, ...]:
    """The design's columns. "Intercept" and "scale" always mean the model's own."""
    own = layout.column_names[: layout.intercept]
    return own + distinct(layout.column_names[layout.intercept :], (*own, "scale"), "column")


def by_response(names: Sequence[str], responses: Sequence[str]) -> tuple[str, ...]:
    """Each name once for each response, as "name[response]" if there are several."""
    if len(responses) == 1:
        return tuple(names)
    return tuple(f"{name}[{response}]" for response in responses for name in names)


def scale_names(responses: Sequence[str]) -> tuple[str, ...]:
    """The names of a learned scatter's scales and correlations."""
    pairs = itertools.combinations(responses, 2)
    return by_response(["scale"], responses) + tuple(f"corr[{a},{b}]" for a, b in pairs)


def _refuse_prior(argument: str, value: Any, expected: str) -> TypeError:
    if isinstance(value, type) and issubclass(value, priors.Prior):
        return TypeError(f"{argument} must be an instance, priors.{value.__name__}(...), not the class")
    kind = "the error family " if hasattr(value, "log_generator") else ""
    shown = repr(value) if kind or isinstance(value, (priors.Prior, str)) else type(value).__name__
    return TypeError(f"{argument} must be {expected}, not {kind}{shown}")


def _of_size(prior: CoefficientPrior, size: int, needed: int) -> CoefficientPrior:
    if size != needed:
        raise ValueError(
            f"prior is for {size} coefficients, but the model has {needed}, any intercept included"
        )
    return prior


def coefficient_prior(prior: Any, layout: Layout, base: CoefficientPrior | None = None) -> CoefficientPrior:
    """The priors of all the coefficients. Those that a dict does not name keep theirs from `base`."""
    size = len(layout.column_names) * len(layout.response_names)
    if prior is None:
        return (_FLAT,) * size if base is None else base
    if isinstance(prior, priors.ScalarPrior):
        return (prior,) * size
    if isinstance(prior, (tuple, list)) and all(isinstance(each, priors.ScalarPrior) for each in prior):
        return _of_size(tuple(prior), len(prior), size)
    if isinstance(prior, priors.MultivariateNormal):
        return _of_size(prior, len(prior.mean), size)
    if not isinstance(prior, Mapping):
        raise _refuse_prior("prior", prior, "a prior from robust_ext.priors, or a dict of them by name")
    if isinstance(base, priors.MultivariateNormal):
        raise ValueError("prior cannot change single coefficients of a joint MultivariateNormal prior")
    result = list(base or (_FLAT,) * size)
    groups = _groups(layout)
    for name, value in prior.items():
        if str(name) not in groups:
            hint = "its prior goes in scale=" if name == "scale" else checks.suggestion(name, groups)
            raise ValueError(f"prior names {name!r}, which is not a coefficient; {hint}")
        if not isinstance(value, priors.ScalarPrior):
            raise _refuse_prior(f"prior[{name!r}]", value, "a prior on one number from robust_ext.priors")
    # The narrowest name wins, in whatever order they were written.
    for name in sorted(prior, key=lambda name: -len(groups[str(name)])):
        for place in groups[str(name)]:
            result[place] = prior[name]
    return tuple(result)


def _groups(layout: Layout) -> dict[str, list[int]]:
    """The coefficients that each usable name stands for: a term, a column, or one coefficient."""
    columns, responses = column_names(layout), layout.response_names
    terms = layout.design.column_terms if layout.design else ()
    groups: dict[str, list[int]] = {}
    for names in (terms * len(responses), columns * len(responses), by_response(columns, responses)):
        places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            places.setdefault(name, []).append(place)
        groups |= places
    groups.pop("scale", None)
    return groups


def scale_or_prior(scale: Any, k: int) -> Scale:
    """The known k x k scatter matrix, or the prior that learns it."""
    if scale is None:
        return _JEFFREYS
    if isinstance(scale, priors.ScalarPrior):
        if scale.support[1] <= 0:
            raise ValueError(f"scale must be positive, but its prior {scale!r} is not")
        if k == 1:
            return scale if scale == _FLAT else scale.truncated(low=0)
        return scale if scale in (_FLAT, _JEFFREYS) else priors.LKJ(1, scale)
    if isinstance(scale, priors.LKJ):
        return scale if k > 1 else scale.scale_prior
    if isinstance(scale, priors.InverseWishart):
        if len(scale.scale) != k:
            raise ValueError(f"scale is a prior for {len(scale.scale)} responses, but the model has {k}")
        return scale
    if isinstance(scale, (priors.Prior, type, str, bool, Mapping)) or hasattr(scale, "log_generator"):
        raise _refuse_prior("scale", scale, "a number, a scatter matrix, or a prior for one of these")
    known = checks.finite_array("scale", scale)
    if known.shape == (k, k):
        return checks.positive_definite("scale", known).copy()
    if known.shape not in ((), (k,)):
        raise ValueError(
            f"scale must be one number, one for each response, or a {k} x {k} scatter matrix, not shape "
            f"{known.shape}; a scale for each row goes in relative_scale="
        )
    if not ((known >= 1 / LARGEST_VALUE) & (known <= LARGEST_VALUE)).all():
        raise ValueError(
            f"scale must be positive, from {1 / LARGEST_VALUE:g} to {LARGEST_VALUE:g}, not {known}"
        )
    return np.eye(k) * known**2
