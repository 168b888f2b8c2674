from .reading.dataset import best_axis, labels
from .reading.variables import lost, verdicts
from .reports.overview import (
    QUICK_CURVES,
    paired_tables,
    predictable_curves,
    remarks,
    summary_table,
    transition_table,
)
from .reports.page import Section, store_section, tabulated, write_report
from .statistics.agreement import differences
from .statistics.claims import Finding, Verdict
from .statistics.rates import shortfall
from .statistics.search import Search
from .studies import STUDIES
from .theory.predictions import expected
from .theory.programs import threshold_of

__all__ = [
    "QUICK_CURVES",
    "STUDIES",
    "Finding",
    "Search",
    "Section",
    "Verdict",
    "best_axis",
    "differences",
    "expected",
    "labels",
    "lost",
    "paired_tables",
    "predictable_curves",
    "remarks",
    "shortfall",
    "store_section",
    "summary_table",
    "tabulated",
    "threshold_of",
    "transition_table",
    "verdicts",
    "write_report",
]
