# Every cimport of SciPy's special functions. Their C signatures change between releases; these have not.
from scipy.special.cython_special cimport gammainc, gammaincinv, gammaln, ndtri  # no-cython-lint
