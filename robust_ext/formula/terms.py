"""From the text of a formula to its terms, and from terms to blocks of columns that are of full rank."""

from __future__ import annotations

import functools
import itertools
import keyword
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from robust_ext.formula.expression import Expression, expression, is_built_in_value

Term = tuple[Expression, ...]
"""A product of factors; the intercept is the empty one."""
Block = tuple[tuple[Expression, bool], ...]
"""A product of factors, each with whether it gives up one column to stay clear of earlier blocks."""

_WORDS = re.compile(
    r"""\bQ\(\s*(?P<mark>["'])(?P<q>.*?)(?P=mark)\s*\)|"[^"]*"|'[^']*'|`(?P<ticked>[^`]*)`|(?P<bare>[^\W\d]\w*)"""
)
_SYNTAX_WORDS = ("and", "or", "not", "in", "True", "False", "None")
_MOST_PRODUCTS = 100_000
_STAND_IN = re.compile(r"_column_(\d+)_")


@dataclass(frozen=True)
class Formula:
    """The two sides of a formula."""

    text: str
    responses: tuple[Expression, ...]
    terms: tuple[Term, ...]

    @functools.cached_property
    def factors(self) -> tuple[Expression, ...]:
        """The distinct factors of the right-hand side."""
        return tuple(dict.fromkeys(itertools.chain(*self.terms)))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names that the data are expected to supply."""
        used = (*self.responses, *self.factors)
        names = (name for f in used for name in f.variables if f.is_column or not is_built_in_value(name))
        return tuple(dict.fromkeys(names))

    @property
    def categorical(self) -> tuple[str, ...]:
        """The columns that stand directly inside C(...)."""
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.categorical))


def parse(text: str, available: Iterable[str] = ()) -> Formula:
    """Parse "y ~ x + ...". A "." stands for all of `available` but the responses."""
    if not isinstance(text, str):
        raise TypeError(f'formula must be text such as "y ~ x", not {type(text).__name__}')
    return _parse(text, tuple(available) if "." in text else ())


@functools.lru_cache(maxsize=256)
def _parse(text: str, available: tuple[str, ...]) -> Formula:
    awkward: list[str] = []

    def stand_in(name: str) -> str:
        if name not in awkward:
            awkward.append(name)
        return f"_column_{awkward.index(name)}_"

    def plain(name: str) -> str:
        # Python would refuse a column called `yield`, and would respell some that are not ASCII.
        usable = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if usable else stand_in(name)

    def replace(word: re.Match[str]) -> str:
        name = word["q"] or word["ticked"] or word["bare"]
        return word[0] if name is None or word["bare"] in _SYNTAX_WORDS else plain(name)

    def restore(factor: Any) -> Expression:
        if factor.eval_method.name == "LITERAL":
            raise ValueError(f"the formula {text!r} has the bare value {factor.expr}; put sums inside I(...)")
        if factor.eval_method.name == "LOOKUP":
            return expression(f"Q({_STAND_IN.sub(lambda m: awkward[int(m[1])], factor.expr)!r})")
        return expression(_STAND_IN.sub(lambda m: f"Q({awkward[int(m[1])]!r})", factor.expr))

    quoted = _WORDS.sub(replace, text)
    _refuse_traps(text, quoted, len(available))
    sides = _split(text, quoted, [])
    responses = tuple(restore(factor) for term in getattr(sides, "lhs", ()) for factor in term.factors)
    if not responses:
        raise ValueError(f'the formula {text!r} needs a response, or a sum of them, before the "~"')
    if available:
        taken = {name for response in responses for name in response.variables}
        sides = _split(text, quoted, [plain(name) for name in available if name not in taken])
    terms = [tuple(map(restore, term.factors)) if term != "1" else () for term in sides.rhs]
    return Formula(text, responses, tuple(dict.fromkeys(terms)))


def _refuse_traps(text: str, quoted: str, columns: int) -> None:
    """Refuse what looks like arithmetic but which the algebra of terms would ignore, and the endless."""
    outer, nested = quoted, 1
    while nested:
        outer, nested = re.subn(r"""[\w.]+\s*\([^()]*\)|\{[^{}]*\}|"[^"]*"|'[^']*'""", "f", outer)
        if not nested:
            outer, nested = re.subn(r"\(([^()]*)\)", r"[\1]", outer)
    left, tilde, right = outer.partition("~")
    if not tilde or "~" in right:
        raise ValueError(f'the formula {text!r} needs one "~", as in "y ~ x"; write "y ~ 1" for a location')
    if "|" in outer:
        raise ValueError(f'the formula {text!r} has a "|", but group effects are not supported; use C(group)')
    if re.search(r"[-*/:^]", left) or re.search(r"\w\s*(\^|\*\*)", right):
        raise ValueError(f"arithmetic in the formula {text!r} must stand inside I(...), as in I(x**2)")
    if re.search(r"(?<![\w.])offset\s*\(", quoted):
        raise ValueError(f"the formula {text!r} has an offset; pass its column as offset= instead")
    if _expansion(right, columns) > _MOST_PRODUCTS:
        raise ValueError(f"the formula {text!r} multiplies out to far more columns than the limit")


def _expansion(side: str, columns: int) -> float:
    """A bound on the products that multiplying out `side` takes, its brackets written as [...]."""
    sums, product, last = [0.0], [1.0], 1.0
    for power, token in re.findall(r"(?:\*\*|\^)\s*(\d+)|([\w.]+|[-+\[\]])", side):
        if token == "[":
            sums.append(0.0)
            product.append(1.0)
        elif token in ("+", "-"):
            sums[-1], product[-1] = sums[-1] + product[-1] - 1, 1.0
        elif power:
            product[-1] *= min(last, _MOST_PRODUCTS) ** min(int(power) - 1, 40)
        else:
            closing = token == "]" and len(sums) > 1
            last = sums.pop() + product.pop() if closing else 1.0 + (columns if token == "." else 1)
            product[-1] *= last
    return sums[-1] + product[-1]


def _split(text: str, quoted: str, available: list[str]) -> Any:
    import formulaic

    try:
        return formulaic.Formula(quoted, _context={"__formulaic_variables_available__": available})
    except (formulaic.errors.FormulaicError, SyntaxError, RecursionError) as error:
        reason = _STAND_IN.sub("...", str(error).partition("\n")[0])
        hint = " Put a name with spaces between backticks." if "Missing operator" in reason else ""
        raise ValueError(f"cannot read the formula {text!r}: {reason}{hint}") from None


def full_rank_blocks(
    term: Term, spanning: Collection[Expression], seen: set[frozenset[Expression]]
) -> list[Block]:
    """The blocks that add to the design what `term` spans and earlier terms, recorded in `seen`, do not.

    The columns of a `spanning` factor add up to the intercept, so it is the sum of a reduced factor and 1.
    Multiply out, leave the products already seen, and merge the rest again (Smith's rule, from Patsy).
    """
    choices = [[(factor,), ()] if factor in spanning else [(factor,)] for factor in term]
    products = [frozenset(itertools.chain(*choice)) for choice in itertools.product(*choices)]
    merged: list[dict[Expression, bool]] = []
    for product in sorted((product for product in products if product not in seen), key=len):
        _merge({factor: factor in spanning for factor in term if factor in product}, merged)
    seen.update(products)
    return [tuple(block.items()) for block in merged]


def _merge(block: dict[Expression, bool], merged: list[dict[Expression, bool]]) -> None:
    """Add `block` to `merged`, using: rest + rest * (reduced factor) = rest * (whole factor)."""
    for earlier in merged:
        extra = block.items() - earlier.items()
        if len(extra) == 1 and len(block) == len(earlier) + 1:
            [(factor, reduced)] = extra
            if reduced:
                merged.remove(earlier)
                return _merge(block | {factor: False}, merged)
    return merged.append(block)
