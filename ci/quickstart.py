"""Build and install this checkout in its own environment, .venv-quickstart, and use it.

    python3 ci/quickstart.py example      analyse the bundled stack loss data
    python3 ci/quickstart.py test         run the tests; further arguments go to pytest
    python3 ci/quickstart.py lint         run the linters and the type checks
    python3 ci/quickstart.py benchmark    measure speed; further arguments go to benchmarks/run.py

Needs only Python 3.11 or later and a C compiler. The build is repeated only when the source changes.
"""

from __future__ import annotations

import hashlib
import sys
import tempfile
from pathlib import Path

from environments import ROOT, Environment, copy_source

EXAMPLE = "stack_loss ~ Air_Flow + Water_Temp + Acid_Conc"


def installed(extras: str = "") -> Environment:
    """The environment, holding a wheel built from the source as it is now."""
    environment = Environment(ROOT / ".venv-quickstart")
    with tempfile.TemporaryDirectory() as scratch:
        source = copy_source(Path(scratch, "source"))
        wheels = environment.folder / "wheels" / fingerprint(source)
        if not any(wheels.glob("*.whl")):
            print("Compiling robust-ext; this takes a minute or two.", file=sys.stderr)
            environment.run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", wheels, source)
    (wheel,) = wheels.glob("*.whl")
    environment.install("--force-reinstall", "--no-deps", wheel)
    environment.install(f"{wheel}{extras}")
    return environment


def fingerprint(source: Path) -> str:
    digest = hashlib.sha256()
    for pattern in ["setup.py", "pyproject.toml", "src/**/*", "robust_ext/**/*"]:
        for path in sorted(filter(Path.is_file, source.glob(pattern))):
            digest.update(bytes(path.relative_to(source)) + path.read_bytes())
    return digest.hexdigest()[:16]


def example(*options: str) -> None:
    (table,) = (ROOT / "robust_ext").rglob("stackloss.csv")
    installed().run("robust-ext", "analyze", table, EXAMPLE, *options)


def test(*arguments: str) -> None:
    installed("[test]").test(*arguments)


def lint() -> None:
    """Run every check, so that one failure does not hide the others."""
    environment = installed("[test,lint]")
    stubtest = ["stubtest", "robust_ext._core", "--mypy-config-file", ROOT / "pyproject.toml"]
    stubtest += ["--allowlist", ROOT / "ci" / "stubtest-allowlist.txt", "--ignore-unused-allowlist"]
    checks = [
        (["ruff", "check", "."], ROOT),
        (["ruff", "format", "--check", "."], ROOT),
        (["cython-lint", *sorted(ROOT.glob("src/*.p[yx][xd]"))], ROOT),
        (["mypy"], ROOT),
        ([*stubtest, "--ignore-disjoint-bases"], environment.folder),  # on the installed package
    ]
    failed = []
    for command, folder in checks:
        try:
            environment.run(*command, cwd=folder)
        except SystemExit:
            failed.append(command[0])
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


def benchmark(*arguments: str) -> None:
    installed("[benchmark]").run("python", ROOT / "benchmarks" / "run.py", *arguments)


if __name__ == "__main__":
    commands = {command.__name__: command for command in [example, test, lint, benchmark]}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
