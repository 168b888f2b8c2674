from .conditions import lemma2, lemma3
from .factors import soft_threshold, theory_penalty, weight_factors
from .settings import (
    DEFAULT_PENALTY,
    LASSO,
    PURSUIT,
    criterion_of,
    known_counts,
    penalty_of,
    weight_groups,
)
from .statuses import TrialStatus
from .weighting import Groups, round_half_up

__all__ = [
    "DEFAULT_PENALTY",
    "LASSO",
    "PURSUIT",
    "Groups",
    "TrialStatus",
    "criterion_of",
    "known_counts",
    "lemma2",
    "lemma3",
    "penalty_of",
    "round_half_up",
    "soft_threshold",
    "theory_penalty",
    "weight_factors",
    "weight_groups",
]
