"""Builds each src/NAME.pyx into robust_ext._core.NAME.

ROBUST_EXT_DEBUG=1 gives a bounds-checked, traceable build, which cannot use the stable ABI.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

DEBUG = os.environ.get("ROBUST_EXT_DEBUG") == "1"
SOURCE = Path("src")
GENERATED = Path("build", "cython-debug" if DEBUG else "cython")
NUMPY_RANDOM = Path(numpy.__file__).parent / "random" / "lib"


def stage_declarations() -> None:
    """Cython looks for a .pxd under its package path, which the flat src/ does not have."""
    package = GENERATED / "include" / "robust_ext" / "_core"
    package.mkdir(parents=True, exist_ok=True)
    for declarations in SOURCE.glob("*.pxd"):
        shutil.copy2(declarations, package)


def extension(path: Path) -> Extension:
    """One module, with the C files in the folder of the same name."""
    macros: list[tuple[str, str | None]] = [("NPY_NO_DEPRECATED_API", "NPY_1_23_API_VERSION")]
    macros.append(("CYTHON_TRACE", "1") if DEBUG else ("Py_LIMITED_API", "0x030B0000"))
    kernels = path.with_suffix("")
    random = "numpy.random.c_distributions" in path.read_text(encoding="utf-8")
    windows = sys.platform == "win32"
    return Extension(
        f"robust_ext._core.{path.stem}",
        [str(path), *sorted(map(str, kernels.glob("*.c")))],
        depends=sorted(map(str, kernels.glob("*.h"))),
        include_dirs=[numpy.get_include(), str(SOURCE)],
        library_dirs=[str(NUMPY_RANDOM)] * random,
        libraries=["npyrandom"] * random + ["m"] * (not windows),
        define_macros=macros,
        extra_compile_args=[] if windows else ["-O3", "-fno-math-errno", "-g" if DEBUG else "-g0"],
        py_limited_api=not DEBUG,
    )


stage_declarations()
setup(
    ext_modules=cythonize(
        [extension(path) for path in sorted(SOURCE.glob("*.pyx"))],
        build_dir=str(GENERATED),
        include_path=[str(GENERATED / "include"), "."],
        compiler_directives={
            "language_level": 3,
            "boundscheck": DEBUG,
            "initializedcheck": DEBUG,
            "linetrace": DEBUG,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {} if DEBUG else {"py_limited_api": "cp311"},
    },
)
