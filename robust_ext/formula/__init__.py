"""Model formulas.

formulaic parses them and supplies the splines and contrasts. Their expressions are interpreted here, never
passed to `eval`, and their columns are written straight into the model's table.
"""

from robust_ext.formula.design import Design
from robust_ext.formula.terms import Formula, parse

__all__ = ["Design", "Formula", "parse"]
