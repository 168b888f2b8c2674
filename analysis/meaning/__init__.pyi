from .conditions import lemma2, lemma3, lemma_conditions
from .factors import TRIM, rule_penalty, soft_threshold, weight_factors
from .settings import (
    DEFAULT_PENALTY,
    LASSO,
    PURSUIT,
    ROOT_LASSO,
    TUNED,
    criterion_of,
    is_noisy,
    known_counts,
    named_groups,
    weight_groups,
)
from .signals import block_of, entry_size, tuned_penalty
from .statuses import TrialStatus
from .weighting import Groups, round_half_up

__all__ = [
    "DEFAULT_PENALTY",
    "LASSO",
    "PURSUIT",
    "ROOT_LASSO",
    "TRIM",
    "TUNED",
    "Groups",
    "TrialStatus",
    "block_of",
    "criterion_of",
    "entry_size",
    "is_noisy",
    "known_counts",
    "lemma2",
    "lemma3",
    "lemma_conditions",
    "named_groups",
    "round_half_up",
    "rule_penalty",
    "soft_threshold",
    "tuned_penalty",
    "weight_factors",
    "weight_groups",
]
