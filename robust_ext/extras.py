"""Optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec

_MODULES = {
    "arviz": {"arviz": "arviz"},
    "parquet": {"pyarrow": "pyarrow"},
    "plot": {"matplotlib": "matplotlib", "jinja2": "jinja2"},
    "sklearn": {"sklearn": "scikit-learn"},
}


def require(extra: str, purpose: str) -> None:
    """Raise a one-line ImportError unless the extra is installed. Imports nothing, so it is quick."""
    absent = [package for module, package in _MODULES[extra].items() if find_spec(module) is None]
    if absent:
        raise ImportError(f"{purpose} needs the {extra!r} extra; run: pip install {' '.join(absent)}")
