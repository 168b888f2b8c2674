from .figures.diagrams import plot_phase_diagram, plot_thresholds
from .figures.histograms import plot_eta
from .figures.maps import plot_fastest, plot_transitions
from .figures.plots import plot_error, plot_mean, plot_recovery
from .figures.saving import save_figure
from .figures.traces import plot_trace
from .meaning.conditions import Conditions, lemma2, lemma3
from .meaning.factors import soft_threshold, theory_penalty
from .meaning.optimal import OptimalWeights, optimal_weights
from .meaning.refusal import NoPrediction
from .meaning.statuses import TrialStatus
from .reading.dataset import cells, cube, definition, runs, select
from .reading.refusals import AnalysisError
from .reports.overview import comparison_tables
from .reports.tables import Table
from .statistics.binomial import exact_interval
from .statistics.comparisons import compare, shifts
from .statistics.crossings import Crossing, crossing
from .statistics.etas import collapse, eta_ranking, eta_summary
from .statistics.fit import Fit, goodness_of_fit
from .statistics.medians import errors
from .statistics.rates import recovery, transitions
from .statistics.regions import fastest
from .theory.accuracy import (
    ErrorPrediction,
    basis_pursuit_error,
    lasso_error,
    sqrt_lasso_error,
    tuned_penalty,
    tuned_weights,
)
from .theory.bounds import error_bound, eta, sufficient_measurements, theta, xi
from .theory.finite import (
    Prediction,
    basis_pursuit_probability,
    lasso_probability,
    least_measurements,
)
from .theory.messages import bayes_threshold
from .theory.predictions import predicted, requirements
from .theory.thresholds import break_even_fraction, statistical_dimension, weak_threshold

__all__ = [
    "AnalysisError",
    "Conditions",
    "Crossing",
    "ErrorPrediction",
    "Fit",
    "NoPrediction",
    "OptimalWeights",
    "Prediction",
    "Table",
    "TrialStatus",
    "basis_pursuit_error",
    "basis_pursuit_probability",
    "bayes_threshold",
    "break_even_fraction",
    "cells",
    "collapse",
    "compare",
    "comparison_tables",
    "crossing",
    "cube",
    "definition",
    "error_bound",
    "errors",
    "eta",
    "eta_ranking",
    "eta_summary",
    "exact_interval",
    "fastest",
    "goodness_of_fit",
    "lasso_error",
    "lasso_probability",
    "least_measurements",
    "lemma2",
    "lemma3",
    "optimal_weights",
    "plot_error",
    "plot_eta",
    "plot_fastest",
    "plot_mean",
    "plot_phase_diagram",
    "plot_recovery",
    "plot_thresholds",
    "plot_trace",
    "plot_transitions",
    "predicted",
    "recovery",
    "requirements",
    "runs",
    "save_figure",
    "select",
    "shifts",
    "soft_threshold",
    "sqrt_lasso_error",
    "statistical_dimension",
    "sufficient_measurements",
    "theory_penalty",
    "theta",
    "transitions",
    "tuned_penalty",
    "tuned_weights",
    "weak_threshold",
    "xi",
]
