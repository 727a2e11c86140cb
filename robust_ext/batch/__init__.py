"""Many fits at once: a list of models, many responses to one design, or one formula for each group."""

from robust_ext.batch.api import fit_groups, fit_many, fit_responses
from robust_ext.batch.result import Batch

__all__ = ["Batch", "fit_groups", "fit_many", "fit_responses"]
