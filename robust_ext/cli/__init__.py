"""The `robust-ext` command."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence

from robust_ext.cli.arguments import build_parser

__all__ = ["main"]

MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake gives one line, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name need not be in the terminal's alphabet
    try:
        options = build_parser().parse_args(arguments)
        from robust_ext.cli import commands  # only now, so that --help need not wait for pandas

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: _say("warning", message)
            commands.run(options)
        sys.stdout.flush()
    except SystemExit as finished:  # --help and --version
        return int(finished.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return PIPE_CLOSED
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return MISTAKE
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        _say("error", str(error) or "out of memory")
        return MISTAKE
    return 0


def _say(kind: str, message: object) -> None:
    print(f"robust-ext: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
