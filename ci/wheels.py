"""Check a release on Linux, as far as that can be done without containers.

    python3 ci/wheels.py [STAGE...] [-- PYTEST_ARGUMENT...]

With no stage named, all run. Everything is kept under build/release, so a stage can be repeated alone
once `sdist` and `wheel` have run.
"""

from __future__ import annotations

import argparse
import functools
import shutil
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from environments import ROOT, Environment, copy_source, find_python, run

WORK = ROOT / "build" / "release"
PYTHONS = ["3.11", "3.12", "3.13"]
TOOLS = ["uv", "auditwheel", "patchelf", "abi3audit", "cibuildwheel", "twine"]
SANITISERS = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
SMOKE_TEST = "import robust_ext as rx; print(rx.EllipticalModel([1, 2, 3, 4, 50]).fit(seed=0).summary())"


@functools.cache
def tools() -> Environment:
    environment = Environment(WORK / "tools")
    environment.install(*TOOLS)
    return environment


def fresh(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def product(folder: str, pattern: str) -> Path:
    """The one file that an earlier stage left in a folder."""
    for path in (WORK / folder).glob(pattern):
        return path
    sys.exit(f"run the stage {folder!r} first")


def unpacked() -> Path:
    """The sdist's contents. Its tests are the ones run, which shows that it is complete."""
    return product("sdist", "robust_ext-*/")


def build_wheel(name: str, **variables: str) -> Path:
    archive = product("sdist", "*.tar.gz")
    tools().run("uv", "build", "-q", "--wheel", "-p", sys.executable, "-o", fresh(name), archive, **variables)
    return product(name, "*.whl")


def environment_with(requirement: object, *options: object, python: str = sys.executable) -> Environment:
    environment = Environment(fresh("environment"), python, pip=False)
    tools().run("uv", "pip", "install", "-q", "-p", environment.python, requirement, *options)
    return environment


def test_wheel(wheel: Path, arguments: list[str], **variables: str) -> None:
    environment_with(f"{wheel}[test]").test(*arguments, source=unpacked(), **variables)


def sdist(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = copy_source(Path(scratch, "source"))
        tools().run("uv", "build", "-q", "--sdist", "-p", sys.executable, "-o", fresh("sdist"), source)
    with tarfile.open(product("sdist", "*.tar.gz")) as archive:
        archive.extractall(WORK / "sdist", filter="data")


def wheel(_: list[str]) -> None:
    built = build_wheel("unrepaired")
    tools().run("auditwheel", "repair", "--strip", "-w", fresh("wheel"), built)


def audit(_: list[str]) -> None:
    repaired = product("wheel", "*-cp311-abi3-*linux*.whl")
    tools().run("auditwheel", "show", repaired)
    tools().run("abi3audit", "--strict", "--summary", repaired)
    tools().run("twine", "check", "--strict", repaired, product("sdist", "*.tar.gz"))
    with zipfile.ZipFile(repaired) as archive:
        held = set(archive.namelist())
    files = filter(Path.is_file, (ROOT / "robust_ext").rglob("*"))
    expected = {str(path.relative_to(ROOT)) for path in files if path.suffix not in {".pyc", ".so"}}
    expected |= {f"robust_ext/_core/{path.stem}.abi3.so" for path in ROOT.glob("src/*.pyx")}
    if expected - held:
        sys.exit(f"missing from the wheel: {sorted(expected - held)}")
    for platform in ["linux", "macos", "windows"]:
        tools().run("cibuildwheel", "--print-build-identifiers", "--platform", platform, cwd=ROOT)


def versions(version: str, oldest: bool, arguments: list[str]) -> None:
    """Test with the newest dependencies, or the oldest declared that have wheels for this Python."""
    python, pins = find_python(version), WORK / "oldest.txt"
    if oldest:
        pins.unlink(missing_ok=True)
        lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:", "--no-deps"]
        lowest += [f"--extra={name}" for name in ["plot", "sklearn", "parquet", "dask"]]
        tools().run("uv", "pip", "compile", "-q", "-p", python, *lowest, "-o", pins, ROOT / "pyproject.toml")
    requirement = f"{product('wheel', '*.whl')}[test]"
    environment = environment_with(requirement, *["-c", pins] * oldest, python=python)
    names = "'numpy', 'scipy', 'pandas', 'formulaic', 'arviz'"
    environment.run(
        "python", "-c", f"from importlib.metadata import version; print({{n: version(n) for n in ({names})}})"
    )
    environment.test(*arguments, source=unpacked())


def baseline(arguments: list[str]) -> None:
    test_wheel(product("wheel", "*.whl"), arguments, ROBUST_EXT_KERNELS="baseline")


def clang(arguments: list[str]) -> None:
    test_wheel(build_wheel("clang", CC="clang", LDSHARED="clang -shared"), arguments)


def debug(arguments: list[str]) -> None:
    test_wheel(build_wheel("debug", ROBUST_EXT_DEBUG="1"), arguments)


def sanitisers(arguments: list[str]) -> None:
    built = build_wheel("sanitisers", CC="gcc", CFLAGS=SANITISERS, LDFLAGS=SANITISERS)
    # Python is not instrumented, so the runtime is preloaded, with the C++ one that it intercepts.
    runtimes = [
        run("gcc", f"-print-file-name={name}", capture=True) for name in ["libasan.so", "libstdc++.so"]
    ]
    test_wheel(
        built,
        ["--capture=sys", *arguments],  # or a report would be lost with the process
        LD_PRELOAD=" ".join(path.strip() for path in runtimes),
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",  # Python frees little at exit
        UBSAN_OPTIONS="print_stacktrace=1",
    )


def git(_: list[str]) -> None:
    """Install the last commit with pip, as from a hosted repository."""
    environment = Environment(fresh("environment"))
    environment.install(f"git+{ROOT.as_uri()}")
    environment.run("python", "-c", SMOKE_TEST, cwd=environment.folder)
    environment.run("robust-ext", "--version", cwd=environment.folder)


STAGES: dict[str, Callable[[list[str]], None]] = {
    **{stage.__name__: stage for stage in [sdist, wheel, audit]},
    **{
        f"{version}-{age}": functools.partial(versions, version, age == "oldest")
        for version in PYTHONS
        for age in ["oldest", "newest"]
    },
    **{stage.__name__: stage for stage in [baseline, clang, debug, sanitisers, git]},
}


def main() -> None:
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    chosen = parser.parse_args(words[:cut]).stages or list(STAGES)
    if unknown := set(chosen) - set(STAGES):
        parser.error(f"no stage is called {', '.join(unknown)}; choose from {', '.join(STAGES)}")
    outcomes = {}
    for name in sorted(chosen, key=list(STAGES).index):
        print(f"== {name}", flush=True)
        started = time.monotonic()
        try:
            STAGES[name](words[cut + 1 :])
            outcomes[name] = f"passed in {time.monotonic() - started:.0f} s"
        except SystemExit as failure:
            outcomes[name] = f"FAILED: {failure}"
    print(*(f"{name:12} {outcome}" for name, outcome in outcomes.items()), sep="\n")
    sys.exit(any(outcome.startswith("FAILED") for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
