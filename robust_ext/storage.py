"""Saved fits: arrays and one JSON header in an .npz file. docs/saved-fits.md describes the format."""

from __future__ import annotations

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robust_ext import families, files, limits, observations, priors, stored_labels
from robust_ext.diagnostics import STATISTICS
from robust_ext.formula import Design
from robust_ext.observations import Layout, Observations
from robust_ext.problem import Problem, Survey
from robust_ext.sampling import Sample
from robust_ext.specification import Specification

FORMAT = "robust-ext fit"
VERSION = 1
_ROW_ARRAYS = ("weights", "relative_scale", "offset")
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, MemoryError, OSError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SyntaxError, TokenError),
)

Arrays = dict[str, NDArray[Any]]


class Saved(NamedTuple):
    """What a file holds."""

    model: Specification
    sample: Sample
    seed: Any
    options: dict[str, Any]


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    """Write a fit. The file at `path` is replaced whole or not at all."""
    model, problem, layout = saved.model, saved.model.problem, saved.model.layout
    arrays: Arrays = {"table": problem.table}
    arrays |= {name: values for name in _ROW_ARRAYS if (values := getattr(problem, name)) is not None}
    for field in dataclasses.fields(Sample):
        arrays[f"sample.{field.name}"] = np.asarray(getattr(saved.sample, field.name))
    arrays |= {f"survey.{name}": values for name, values in vars(problem.survey).items()}
    prior, scale = problem.coefficient_prior, problem.scale
    header = {
        "format": FORMAT,
        "version": VERSION,
        "names": model.names,
        "column_names": layout.column_names,
        "response_names": layout.response_names,
        "intercept": layout.intercept,
        "named": layout.named,
        "sources": layout.sources,
        "design": layout.design and layout.design.to_dict(),
        "labels": stored_labels.describe(model.labels, "labels", arrays),
        "dropped": stored_labels.describe(model.dropped_labels, "dropped", arrays),
        "family": model.family.to_dict(),
        "prior": [each.to_dict() for each in prior] if isinstance(prior, tuple) else prior.to_dict(),
        "scale": scale.to_dict() if isinstance(scale, priors.Prior) else scale.tolist(),
        "seed": saved.seed.state if isinstance(saved.seed, np.random.SeedSequence) else saved.seed,
        "options": saved.options,
    }
    text = json.dumps(header | {"arrays": list(arrays)}, default=lambda value: value.tolist())
    arrays["header"] = np.frombuffer(text.encode(), dtype=np.uint8)
    with files.replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str], kind: type[Specification], context: Mapping[str, Any] | None) -> Saved:
    """Read a fit, making its model a `kind`."""
    name = os.fspath(path)
    with open(name, "rb") as stream:
        try:
            arrays = _read_arrays(stream)
            header = json.loads(arrays["header"].tobytes())
            version = int(header["version"]) if header["format"] == FORMAT else 0
            if version < 1:
                raise ValueError("it has no known format")
        except _SIGNS_OF_DAMAGE as error:
            raise ValueError(f"{name} is damaged, or is not a fit saved by robust-ext") from error
    if version > VERSION:
        raise ValueError(
            f"{name} was saved by a newer robust-ext, in format version {version}, and this one reads "
            f"up to version {VERSION}; upgrade robust-ext"
        )
    try:
        return _rebuild(header, arrays, kind, context)
    except _SIGNS_OF_DAMAGE as error:
        reason = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"cannot load {name}: {reason}") from error


def _read_arrays(stream: Any) -> Arrays:
    arrays = {}
    with zipfile.ZipFile(stream) as archive:
        if archive.testzip():
            raise ValueError("a checksum is wrong")
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
    return arrays


def _rebuild(
    header: dict[str, Any], arrays: Arrays, kind: type[Specification], context: Mapping[str, Any] | None
) -> Saved:
    if lost := set(header["arrays"]) - set(arrays):
        raise ValueError(f"it is damaged (it has lost {min(lost)})")
    layout = Layout(
        tuple(map(str, header["column_names"])),
        tuple(map(str, header["response_names"])),
        bool(header["intercept"]),
        header["design"] and Design.from_dict(header["design"], context),
        bool(header["named"]),
        dict(header["sources"]),
    )
    rows = _observations(layout, header, arrays)
    prior, scale, seed = header["prior"], header["scale"], header["seed"]
    model = kind.from_observations(
        rows,
        families.from_dict(header["family"]),
        tuple(map(priors.from_dict, prior)) if isinstance(prior, list) else priors.from_dict(prior),
        priors.from_dict(scale) if isinstance(scale, dict) else scale,
    )
    model.problem = model.problem.with_survey(_survey(arrays, model.problem))
    seed = np.random.SeedSequence(**seed) if isinstance(seed, dict) else seed
    return Saved(model, _sample(arrays, len(model.names)), seed, dict(header["options"]))


def _floats(arrays: Arrays, name: str, *shape: int | None) -> NDArray[np.float64]:
    """An array of this shape, None being any length but 0: the core trusts its input."""
    array = arrays[name]
    expected = [max(got, 1) if want is None else want for want, got in zip(shape, array.shape, strict=False)]
    if array.ndim != len(shape) or list(array.shape) != expected or array.dtype.kind != "f":
        raise ValueError(f"it is damaged ({name} is {array.dtype} of shape {array.shape})")
    return np.ascontiguousarray(array, dtype=float)


def _observations(layout: Layout, header: dict[str, Any], arrays: Arrays) -> Observations:
    p, k = len(layout.column_names), len(layout.response_names)
    table = _floats(arrays, "table", None, p + k)
    limits.check_size(len(table), p, k)
    labels = stored_labels.restore(header["labels"], arrays)
    if k == 0 or p < layout.intercept or (labels is not None and len(labels) != len(table)):
        raise ValueError("it is damaged (its names do not match its data)")
    observations.require_finite(table, layout.column_names + layout.response_names, labels)
    extras = {
        name: observations.row_values(name, arrays.get(name), len(table), k, labels) for name in _ROW_ARRAYS
    }
    return Observations(layout, table, labels, stored_labels.restore(header["dropped"], arrays), **extras)


def _survey(arrays: Arrays, problem: Problem) -> Survey:
    k, fits = problem.n_responses, len(arrays["survey.roots"])
    return Survey(
        _floats(arrays, "survey.coefficients", fits, k, problem.n_columns),
        _floats(arrays, "survey.roots", None, k, k),
        _floats(arrays, "survey.resolution", k),
        arrays["survey.exact"].astype(bool).reshape(k),
    )


def _sample(arrays: Arrays, d: int) -> Sample:
    modes = len(arrays["sample.modes"])
    shapes = {
        "draws": (None, None, d),
        "statistics": (d, len(STATISTICS)),
        "modes": (None, d),
        "mode_mass": (modes,),
        "mode_log_mass": (modes,),
    }
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(Sample):
        name = f"sample.{field.name}"
        fields[field.name] = (
            _floats(arrays, name, *shapes[field.name]) if field.name in shapes else arrays[name].item()
        )
    if not np.isfinite(fields["draws"]).all():
        raise ValueError("it is damaged (its draws are not all finite)")
    return Sample(**fields)
