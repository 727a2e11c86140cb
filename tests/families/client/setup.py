from pathlib import Path

from Cython.Build import cythonize
from setuptools import setup

import robust_ext

setup(ext_modules=cythonize("client.pyx", include_path=[str(Path(robust_ext.__file__).parents[1])]))
