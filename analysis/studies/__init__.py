"""The figures and claims of the built-in studies."""

from .binary import FIG4, FIG6, FIG7
from .extensions import OPTIMAL_WEIGHTS, REWEIGHTED, UNIVERSALITY
from .noise import AGAINST_PENALTY, AGAINST_SNR, SUPPORT_ACCURACY, TUNING
from .planes import COMPLEX_AND_BLOCKS, MAPS
from .prior import WORTH_OF_A_PRIOR
from .stojnic import FIG3, FIG5, SECTION4
from .zhang import FIG1, FIG2

STUDIES = {
    "zhang-fig1": FIG1,
    "zhang-fig2": FIG2,
    "zhang-fig4": FIG4,
    "zhang-fig6": FIG6,
    "zhang-fig7": FIG7,
    "stojnic-fig3": FIG3,
    "stojnic-fig5": FIG5,
    "stojnic-section4": SECTION4,
    "universality": UNIVERSALITY,
    "candes-reweighted": REWEIGHTED,
    "optimal-weights": OPTIMAL_WEIGHTS,
    "maps": MAPS,
    "complex-and-blocks": COMPLEX_AND_BLOCKS,
    "support-accuracy": SUPPORT_ACCURACY,
    "error-against-snr": AGAINST_SNR,
    "error-against-penalty": AGAINST_PENALTY,
    "tuning": TUNING,
    "worth-of-a-prior": WORTH_OF_A_PRIOR,
}
