"""Writing a command's results."""

from __future__ import annotations

import io
import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from robust_ext import files
from robust_ext.cli.arguments import STANDARD_STREAM
from robust_ext.extras import require
from robust_ext.tables import write_csv


def check_destinations(options: Namespace) -> None:
    """Refuse, before any long work, a file that cannot be written or that would replace another in use."""
    given = {name: path for name, path in vars(options).items() if path not in (None, STANDARD_STREAM)}
    used = {os.path.realpath(given[name]): f"the {name} file" for name in ("data", "fit") if name in given}
    for name in ("report", "save", "output", "json", "copy"):
        if name not in ("output", "json") and getattr(options, name, None) == STANDARD_STREAM:
            raise ValueError(f"--{name} needs the name of a file")
        if name not in given:
            continue
        path = os.path.realpath(given[name])
        if path in used:
            raise ValueError(f"--{name} {given[name]} would overwrite {used[path]}")
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            problem = "it is a folder" if os.path.isdir(path) else f"there is no folder {Path(path).parent}"
            raise ValueError(f"--{name} {given[name]} cannot be written: {problem}")
        used[path] = f"the file of --{name}"
    if options.json == options.output == STANDARD_STREAM:
        raise ValueError("--json and --output cannot both be printed; give one of them a file")
    if "report" in given:
        require("plot", "--report")


def deliver(options: Namespace, text: object, table: pd.DataFrame, document: Any) -> None:
    """Write the table and the JSON `document()` where asked. Print `text` unless either is printed."""
    if options.output:
        csv = io.StringIO()
        write_csv(table, csv)
        _write(options.output, csv.getvalue())
    if options.json:
        _write(options.json, json.dumps(document(), indent=2, allow_nan=False) + "\n")
    if text is not None and STANDARD_STREAM not in (options.output, options.json):
        print(text)


def _write(path: str, text: str) -> None:
    if path == STANDARD_STREAM:
        sys.stdout.write(text)
        return
    with files.replacing(path) as stream:
        stream.write(text.encode())
