"""Virtual environments and test runs for the scripts here. Needs only the standard library.

As a command, makes an environment: `environments.py PYTHON_VERSION FOLDER PIP_ARGUMENT...`
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_NOT_SOURCE = shutil.ignore_patterns(
    ".*", "build", "dist", "wheelhouse", "__pycache__", "*.egg-info", "*.so", "*.pyd"
)


def run(*command: object, cwd: Path | str | None = None, capture: bool = False, **variables: str) -> str:
    """Run a command with extra environment variables, and exit if it fails."""
    environment = {**os.environ, **variables}
    environment.pop("PYTHONPATH", None)  # it could put the checkout before the installed package
    words = [str(word) for word in command]
    output = subprocess.PIPE if capture else None
    result = subprocess.run(words, cwd=cwd, env=environment, stdout=output, text=True, check=False)
    if result.returncode:
        sys.exit(f"failed with status {result.returncode}: {' '.join(words)}")
    return result.stdout or ""


def find_python(version: str) -> str:
    """This interpreter, one of pyenv's, or pythonX.Y on the path."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = max(pyenv.glob(f"versions/{version}.*/bin/python"), default=shutil.which(f"python{version}"))
    if found is None:
        sys.exit(f"Python {version} is needed, and is neither on the path nor among pyenv's versions")
    return str(found)


def copy_source(target: Path) -> Path:
    """The checkout without anything built, so that no stale file can reach a wheel."""
    return Path(shutil.copytree(ROOT, target, ignore=_NOT_SOURCE))


class Environment:
    """A virtual environment, made if it is not there."""

    def __init__(self, folder: Path, python: str = sys.executable, *, pip: bool = True) -> None:
        self.folder = folder
        self.programs = folder / ("Scripts" if os.name == "nt" else "bin")
        self.python = self.programs / "python"
        if not (folder / "pyvenv.cfg").exists():
            run(python, "-m", "venv", *([] if pip else ["--without-pip"]), folder)

    def run(self, program: str, *arguments: object, cwd: Path | str | None = None, **variables: str) -> None:
        path = os.pathsep.join([str(self.programs), os.environ.get("PATH", "")])
        run(self.programs / program, *arguments, cwd=cwd, capture=False, PATH=path, **variables)

    def install(self, *arguments: object) -> None:
        self.run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments)

    def test(self, *arguments: str, source: Path = ROOT, **variables: str) -> None:
        """Run the tests on the installed package, from a folder in which the source cannot shadow it."""
        paths = [str(source / word) for word in arguments if word.startswith("tests")]
        options = [word for word in arguments if not word.startswith("tests")]
        settings = [
            "-c",
            source / "pyproject.toml",
            "-p",
            "no:cacheprovider",
            "-n",
            "auto",
            "--maxprocesses=4",
        ]
        with tempfile.TemporaryDirectory() as elsewhere:
            self.run(
                "pytest", "-q", *settings, *options, *paths or [source / "tests"], cwd=elsewhere, **variables
            )


if __name__ == "__main__":
    Environment(Path(sys.argv[2]).resolve(), find_python(sys.argv[1])).install(*sys.argv[3:])
