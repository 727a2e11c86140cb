"""Matching the column names that a user typed to those in a file."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from robust_ext import checks


def tidy(text: str) -> str:
    """Undo what cannot be seen: odd or repeated spaces, and accents stored apart from their letters."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


@functools.lru_cache(maxsize=1 << 15)
def name_key(name: str) -> str:
    """What `Air Flow`, `air_flow` and `Air.Flow` have in common."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(wanted: str, names: Sequence[str]) -> int:
    """The position among tidied names of the exact one, or the only one that differs in case or spacing."""
    for key in (str, name_key):
        target = key(tidy(wanted))
        matches = [position for position, name in enumerate(names) if key(name) == target]
        if len(matches) == 1:
            return matches[0]
        if matches:
            found = " and ".join(f"{names[position]!r} (column {position + 1})" for position in matches[:2])
            raise ValueError(f"{wanted!r} could mean {found}; rename one of them")
    raise ValueError(f"there is no column {wanted!r}; {checks.suggestion(wanted, filter(None, names))}")
