"""Measure the library beside its peers, and write the tables into docs/speed.md.

    python benchmarks/run.py [SECTION...] [--quick]

With no section named, all run; each rewrites only its own table. Use a quiet Linux or macOS machine.
"""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import re
import sys
import time
import traceback
import warnings
from pathlib import Path

from timing import in_new_process

PAGE = Path(__file__).resolve().parent.parent / "docs" / "speed.md"
# Each is a module here, whose `measure(quick)` returns the rows of its table.
SECTIONS = [
    "sampling",
    "other_work",
    "distributions",
    "many_fits",
    "scaling",
    "family_cost",
    "calls",
    "modes",
]


def measure(section: str, quick: bool) -> list[dict[str, str]]:
    warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version
    return importlib.import_module(section).measure(quick)


def markdown(rows: list[dict[str, str]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [
        headings,
        ["---"] * len(headings),
        *([row.get(heading, "") for heading in headings] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    import numpy
    import scipy
    from threadpoolctl import threadpool_info

    kernels = "".join(
        {f", {each['architecture']} BLAS" for each in threadpool_info() if "architecture" in each}
    )
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", described)
    vectors = next((f" with {flag.upper()}" for flag in ["avx512", "avx2"] if flag in described), "")
    return (
        f"Measured on {os.cpu_count()} cores of {name[1] if name else platform.machine()}{vectors}; "
        f"Python {platform.python_version()}, NumPy {numpy.__version__}, SciPy {scipy.__version__}{kernels}."
    )


def publish(section: str, table: str) -> None:
    before, opening, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {section} -->")
    _, closing, after = rest.partition(f"<!-- end of {section} -->")
    if not closing:
        raise ValueError(f"{PAGE} has no place marked for the table {section!r}")
    PAGE.write_text(f"{before}{opening}\n\n{table}\n\n{machine()}\n\n{closing}{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--quick", action="store_true", help="shortened runs, to try the code; nothing is written"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    # Idle BLAS threads spin, which would be counted against whatever runs next.
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
    failed = []
    for section in options.sections or SECTIONS:
        started = time.monotonic()
        try:
            table = markdown(in_new_process(measure, section, options.quick))
        except Exception:
            traceback.print_exc()
            failed.append(section)
            continue
        print(f"\n{section} ({time.monotonic() - started:.0f} s)\n\n{table}", flush=True)
        if not options.quick:
            publish(section, table)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
