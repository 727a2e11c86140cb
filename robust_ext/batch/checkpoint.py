"""A folder of finished results, from which a batch that was killed can go on.

It holds one JSON file for each chunk, named by the chunk's first position. A file appears whole or not
at all, and carries a digest of the models that it came from.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

import robust_ext
from robust_ext import files
from robust_ext.batch.sources import Chunk
from robust_ext.batch.work import Block, Settings

_SETTINGS = "robust-ext-batch.json"
_FORMAT = 1


class Checkpoint:
    """`settings` are the run's own, with the folder's seed if the run has none."""

    def __init__(self, folder: str | os.PathLike[str], settings: Settings, adopt_seed: bool) -> None:
        if not isinstance(folder, (str, os.PathLike)):
            raise TypeError(f"checkpoint must be the path of a folder, not {type(folder).__name__}")
        self._folder = Path(folder)
        if self._folder.exists() and not self._folder.is_dir():
            raise ValueError(f"checkpoint must be a folder, but {self._folder} is a file")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._unread = sorted(
            (int(path.stem) for path in self._folder.glob("[0-9]" * 10 + ".json")), reverse=True
        )
        self._waiting: list[tuple[Block, str]] = []
        self.settings = self._agree(settings, adopt_seed)

    def _agree(self, settings: Settings, adopt_seed: bool) -> Settings:
        path = self._folder / _SETTINGS
        wanted = {
            "format": _FORMAT,
            "release": robust_ext.__version__,
            "seed": settings.entropy,
            **settings.options,
        }
        wanted |= {"influence": settings.influence, "verdict": settings.verdict}
        if not path.exists():
            if self._unread:
                raise self._refusal(f"its {_SETTINGS} is missing")
            _write(path, wanted)
            return settings
        found = _read(path)
        if found is None:
            raise self._refusal(f"its {_SETTINGS} is damaged")
        if adopt_seed:
            wanted["seed"] = found.get("seed")
        for name, value in wanted.items():
            if found.get(name) != value:
                shown = "" if name == "seed" else f" ({found.get(name)}, not {value})"
                raise self._refusal(f"it was made with another {name}{shown}")
        return dataclasses.replace(settings, entropy=found["seed"])

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"cannot resume from the checkpoint {self._folder}: {cause}; delete it, or name another"
        )

    def _path(self, first: int) -> Path:
        return self._folder / f"{first:010}.json"

    def next_saved(self, position: int) -> int | None:
        """Where the next saved chunk starts, at or after `position`."""
        while self._unread and self._unread[-1] < position:
            self._unread.pop()  # overlaps one already read, as when two runs shared the folder
        return self._unread[-1] if self._unread else None

    def load(self) -> tuple[Block, str] | None:
        """The next saved chunk and its digest, or None if the file is damaged and the fits must be redone."""
        first = self._unread.pop()
        saved = _read(self._path(first))
        if saved is None or saved.pop("checksum", None) != _checksum(saved) or saved["first"] != first:
            return None
        distinct: dict[tuple[str, ...], tuple[str, ...]] = {}
        block = Block(
            first,
            [distinct.setdefault(names, names) for names in map(tuple, saved["names"])],
            np.array(saved["table"], dtype=float).reshape(-1, len(self.settings.parameter_columns)),
            saved["facts"],
            dict(saved["errors"]),
            dict(saved["troubles"]),
        )
        return block, saved["digest"]

    def verify(self, block: Block, saved_digest: str, chunk: Chunk) -> None:
        """Refuse saved results unless they came from these very models."""
        if digest(chunk) != saved_digest:
            last = block.first + len(block.names) - 1
            where = f"position {last:,}" if last == block.first else f"positions {block.first:,} to {last:,}"
            raise self._refusal(f"it was made from other data or models (at {where})")

    def save(self, block: Block, chunk: Chunk) -> None:
        """Write a chunk's results, as soon as all that the folder holds is known to be of this batch."""
        self._waiting.append((block, digest(chunk)))
        if not self._unread:
            self._flush()

    def finish(self) -> None:
        """Call when the models have run out."""
        if self._unread:
            raise self._refusal("it holds more fits than there are models")
        self._flush()

    def _flush(self) -> None:
        while self._waiting:
            block, models = self._waiting.pop()
            record = {
                "first": block.first,
                "digest": models,
                "names": block.names,
                "table": block.table.tolist(),
                "facts": block.facts,
                "errors": list(block.errors.items()),
                "troubles": list(block.troubles.items()),
            }
            _write(self._path(block.first), record | {"checksum": _checksum(record)})


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()


def _write(path: Path, record: dict[str, Any]) -> None:
    with files.replacing(path) as stream:
        stream.write(json.dumps(record).encode())


def _read(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def digest(chunk: Chunk) -> str:
    """A hash of all that the results of a chunk's models depend on."""
    total = hashlib.sha256()
    for place in range(len(chunk)):
        try:
            model = chunk.model(place)
        except Exception as error:
            total.update(type(error).__name__.encode())
            continue
        problem = model.problem
        prior = problem.coefficient_prior
        parts: list[Any] = [problem.table, problem.weights, problem.relative_scale, problem.offset]
        parts += [problem.family, problem.scale, *(prior if isinstance(prior, tuple) else [prior])]
        parts += [
            model.names,
            None if model.labels is None else model.labels.tolist(),
            len(model.dropped_labels),
        ]
        for part in parts:
            if isinstance(part, np.ndarray):
                total.update(repr(part.shape).encode())
                total.update(np.ascontiguousarray(part).data)
            else:
                total.update(repr(part.to_dict() if hasattr(part, "to_dict") else part).encode())
    return total.hexdigest()
