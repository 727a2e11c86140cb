"""Families and priors from text such as `StudentT(df=Gamma(2, 0.1))`. The text is parsed, never run."""

from __future__ import annotations

import ast
import re
from typing import Any

from robust_ext import checks, families, priors


def _classes(module: Any, base: type, *left_out: type) -> dict[str, type]:
    members = {name: value for name, value in vars(module).items() if isinstance(value, type)}
    return {
        name: value
        for name, value in sorted(members.items())
        if issubclass(value, base) and value not in (base, *left_out) and not name.startswith("_")
    }


FAMILIES = _classes(families, families.Family, families.Custom)
PRIORS = _classes(priors, priors.Prior, priors.ScalarPrior)
_SHORT_NAMES = {
    "t": "studentt",
    "student": "studentt",
    "gaussian": "normal",
    "rn": "ramsaynovick",
    "eps": "exponentialpower",
    "ep": "extendedpower",
    "lptn": "logpareto",
}


def family(text: str) -> families.Family:
    """A family, such as `normal`, `t(4)` or `RamsayNovick(a=0.3, b=1)`."""
    value = _read("--family", text, FAMILIES)
    if not isinstance(value, families.Family):
        raise ValueError(f"--family {text}: it is not a family; {checks.suggestion(text, FAMILIES)}")
    return value


def scale(text: str) -> Any:
    """A known scale or scatter matrix, or the prior that learns it."""
    return _read("--scale", text, PRIORS)


def coefficient_priors(texts: list[str]) -> Any:
    """One prior for all coefficients, or {name: prior} from texts such as `x=Normal(0, 1)`."""
    named = [re.fullmatch(r"(.+?)=\s*([\w.]+\s*(?:\([^()]*\))?)\s*", text) for text in texts]
    if texts and all(named):
        return {match[1].strip(): _read("--prior", match[2], PRIORS) for match in named if match}
    if len(texts) > 1:
        raise ValueError("when --prior is given several times, each must be NAME=PRIOR")
    return _read("--prior", texts[0], PRIORS) if texts else None


def _read(option: str, text: str, classes: dict[str, type]) -> Any:
    source = re.sub(r"(?<=[A-Za-z]{2})[- ](?=[A-Za-z])", "", text.strip())  # student-t, log pareto
    try:
        return _value(ast.parse(source, mode="eval").body, classes)
    except (SyntaxError, RecursionError, OverflowError):
        example = "StudentT(4)" if classes is FAMILIES else "Normal(0, 10)"
        raise ValueError(f"{option}: cannot read {text!r}; write it like '{example}'") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{option} {text}: {str(error).replace('.__init__()', '')}") from None


def _value(node: ast.expr, classes: dict[str, type]) -> Any:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    name = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", None)
    if name is None:
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise SyntaxError from None
    key = name.replace("_", "").lower()
    chosen = [value for known, value in classes.items() if known.lower() == _SHORT_NAMES.get(key, key)]
    if not chosen:
        kind = "family" if classes is FAMILIES else "prior"
        raise ValueError(f"there is no {kind} called {name!r}; {checks.suggestion(name, classes)}")
    keywords = {str(keyword.arg): _value(keyword.value, PRIORS) for keyword in call.keywords}
    return chosen[0](*(_value(argument, PRIORS) for argument in call.args), **keywords)
