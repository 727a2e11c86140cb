"""Statements about the parameters, such as "x1 > 0", judged draw by draw."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks
from robust_ext.formula.expression import Expression, Scope, is_built_in_value
from robust_ext.frames import Frame


def holds(statement: str | Callable[..., Any], draws: Mapping[str, NDArray[np.float64]]) -> NDArray[np.bool_]:
    """Whether `statement` is true of each draw. A function is given the draws by name."""
    if isinstance(statement, str):
        result = _evaluate(statement, draws)
    elif callable(statement):
        result = statement(draws)
    else:
        raise TypeError(f'hypothesis must be text such as "x1 > 0" or a function, not {statement!r}')
    result = np.asarray(result)
    if result.dtype != bool or result.shape != next(iter(draws.values())).shape:
        raise ValueError('hypothesis must be true or false of each draw, as "x1 > 0" is')
    return result


def _evaluate(statement: str, draws: Mapping[str, NDArray[np.float64]]) -> Any:
    # Names such as log(x) and g[T.b] look like code, so they are picked out first, the longest first.
    names = "|".join(re.escape(name) for name in sorted(draws, key=len, reverse=True) if not name.isdecimal())
    pattern = rf"`([^`]*)`|(?<![\w.])({names or '(?!)'})(?![\w.(])"
    parsed = Expression(re.sub(pattern, lambda found: f"Q({found[1] or found[2]!r})", statement))
    for name in parsed.variables:
        if name not in draws and not is_built_in_value(name):
            raise ValueError(f"there is no parameter called {name!r}; {checks.suggestion(name, draws)}")
    return parsed.evaluate(Scope(Frame(draws)))
