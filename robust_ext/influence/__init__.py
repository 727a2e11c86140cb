"""How much each row, the prior, or a new observation moves the posterior."""

from robust_ext.influence.analyzer import InfluenceAnalyzer
from robust_ext.influence.cases import CaseDeletion
from robust_ext.influence.contamination import InfluenceSummary, summarize
from robust_ext.influence.flip import Flip
from robust_ext.influence.local import LocalInfluence
from robust_ext.influence.prior import PriorInfluence

__all__ = [
    "CaseDeletion",
    "Flip",
    "InfluenceAnalyzer",
    "InfluenceSummary",
    "LocalInfluence",
    "PriorInfluence",
    "summarize",
]
