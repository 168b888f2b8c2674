from .figures.saving import settle
from .reading.blocks import blocks
from .reading.dataset import best_axis, coordinates, labels, usual_axis, with_dimensions
from .reading.options import option_named, timing_caution, with_options
from .reading.variables import (
    ERROR_DB,
    Outcome,
    is_criterion,
    lost,
    outcome_of,
    verdicts,
)
from .reports.overview import (
    QUICK_CURVES,
    is_approximate,
    pair_table,
    predictable_curves,
    remarks,
    shift_table,
    summary_table,
    transition_table,
)
from .reports.page import Rendered, write_report
from .reports.sections import store_section, tabulated
from .reports.tables import csv_field
from .statistics.agreement import differences, store_differences
from .statistics.findings import Finding, Verdict
from .statistics.rates import counted_along, counts_of, shortfall
from .statistics.search import Search
from .studies import STUDIES
from .theory.predictions import expected
from .theory.programs import threshold_of

__all__ = [
    "ERROR_DB",
    "QUICK_CURVES",
    "STUDIES",
    "Finding",
    "Outcome",
    "Rendered",
    "Search",
    "Verdict",
    "best_axis",
    "blocks",
    "coordinates",
    "counted_along",
    "counts_of",
    "csv_field",
    "differences",
    "expected",
    "is_approximate",
    "is_criterion",
    "labels",
    "lost",
    "option_named",
    "outcome_of",
    "pair_table",
    "predictable_curves",
    "remarks",
    "settle",
    "shift_table",
    "shortfall",
    "store_differences",
    "store_section",
    "summary_table",
    "tabulated",
    "threshold_of",
    "timing_caution",
    "transition_table",
    "usual_axis",
    "verdicts",
    "with_dimensions",
    "with_options",
    "write_report",
]
