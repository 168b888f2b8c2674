from .reading.dataset import best_axis, labels, usual_axis
from .reading.options import option_named, with_options
from .reading.variables import (
    ERROR_DB,
    Outcome,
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
from .reports.page import Section, store_section, tabulated, write_report
from .statistics.agreement import differences, store_differences
from .statistics.claims import Finding, Verdict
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
    "Search",
    "Section",
    "Verdict",
    "best_axis",
    "counted_along",
    "counts_of",
    "differences",
    "expected",
    "is_approximate",
    "labels",
    "lost",
    "option_named",
    "outcome_of",
    "pair_table",
    "predictable_curves",
    "remarks",
    "shift_table",
    "shortfall",
    "store_differences",
    "store_section",
    "summary_table",
    "tabulated",
    "threshold_of",
    "transition_table",
    "usual_axis",
    "verdicts",
    "with_options",
    "write_report",
]
