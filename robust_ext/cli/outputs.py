"""Writing a command's results."""

from __future__ import annotations

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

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


def deliver(options: Namespace, text: object, table: pd.DataFrame, document: Callable[[], object]) -> None:
    """Write the table and the JSON document where asked. Print `text` unless either is printed."""
    contents = {} if text is None else {STANDARD_STREAM: f"{text}\n"}
    if options.output:
        csv = io.StringIO()
        write_csv(table, csv)
        contents[options.output] = csv.getvalue()
    if options.json:
        contents[options.json] = json.dumps(document(), indent=2, allow_nan=False) + "\n"
    printed = contents.pop(STANDARD_STREAM, "")
    for path, content in contents.items():
        with files.replacing(path) as stream:
            stream.write(content.encode())
    sys.stdout.write(printed)  # last, so that a closed pipe (`| head`) costs no file
