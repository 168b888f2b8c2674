from .agreement import differences
from .binomial import exact_interval
from .bounds import (
    error_bound,
    eta,
    soft_threshold,
    sufficient_measurements,
    theory_penalty,
    theta,
    weight_factors,
    xi,
)
from .claims import Finding, Verdict
from .comparisons import compare, shifts
from .conditions import Conditions, lemma2, lemma3
from .crossings import Crossing, crossing
from .dataset import TrialStatus, best_axis, cells, cube, definition, labels, runs, select
from .diagrams import plot_phase_diagram, plot_thresholds
from .errors import AnalysisError
from .etas import collapse, eta_ranking, eta_summary
from .experiment import (
    DEFAULT_PENALTY,
    LASSO,
    PURSUIT,
    criterion_of,
    known_counts,
    penalty_of,
    threshold_of,
    weight_groups,
)
from .finite import (
    NoPrediction,
    Prediction,
    basis_pursuit_probability,
    lasso_probability,
    least_measurements,
)
from .measures import lost, verdicts
from .overview import (
    QUICK_CURVES,
    comparison_tables,
    predictable_curves,
    remarks,
    summary_table,
    transition_table,
)
from .plots import plot_eta, plot_mean, plot_recovery
from .report import Section, store_section, tabulated, write_report
from .search import Search
from .statistics import recovery, shortfall, transitions
from .studies import STUDIES
from .style import save_figure
from .tables import Table
from .theory import Fit, expected, goodness_of_fit, predicted, requirements
from .thresholds import (
    OptimalWeights,
    break_even_fraction,
    optimal_weights,
    statistical_dimension,
    weak_threshold,
)
from .weighting import Groups, round_half_up

__all__ = [
    "DEFAULT_PENALTY",
    "LASSO",
    "PURSUIT",
    "QUICK_CURVES",
    "STUDIES",
    "AnalysisError",
    "Conditions",
    "Crossing",
    "Finding",
    "Fit",
    "Groups",
    "NoPrediction",
    "OptimalWeights",
    "Prediction",
    "Search",
    "Section",
    "Table",
    "TrialStatus",
    "Verdict",
    "basis_pursuit_probability",
    "best_axis",
    "break_even_fraction",
    "cells",
    "collapse",
    "compare",
    "comparison_tables",
    "criterion_of",
    "crossing",
    "cube",
    "definition",
    "differences",
    "error_bound",
    "eta",
    "eta_ranking",
    "eta_summary",
    "exact_interval",
    "expected",
    "goodness_of_fit",
    "known_counts",
    "labels",
    "lasso_probability",
    "least_measurements",
    "lemma2",
    "lemma3",
    "lost",
    "optimal_weights",
    "penalty_of",
    "plot_eta",
    "plot_mean",
    "plot_phase_diagram",
    "plot_recovery",
    "plot_thresholds",
    "predictable_curves",
    "predicted",
    "recovery",
    "remarks",
    "requirements",
    "round_half_up",
    "runs",
    "save_figure",
    "select",
    "shifts",
    "shortfall",
    "soft_threshold",
    "statistical_dimension",
    "store_section",
    "sufficient_measurements",
    "summary_table",
    "tabulated",
    "theory_penalty",
    "theta",
    "threshold_of",
    "transition_table",
    "transitions",
    "verdicts",
    "weak_threshold",
    "weight_factors",
    "weight_groups",
    "write_report",
    "xi",
]
