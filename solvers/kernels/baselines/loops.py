"""The rounds of each greedy or thresholding method, whatever the matrix. `greedy` states them.

They touch numbers only through the operations of a *space* ``s``, which holds A with unit columns,
y and a support. They are compiled for a `Stored` real matrix, and run as they stand on any other
space, such as `methods.spaces.Space`.
"""

from math import inf, sqrt

from ...jit import portable
from .matching import NEGLIGIBLE, Matching, admit, strongest
from .stored import (
    Stored,
    Vector,
    add,
    add_image,
    add_rough_image,
    choose,
    choose_ahead,
    dot,
    fit_directly,
    gradient,
    largest_outside,
    overlaps,
    put,
    repeats,
    restrict,
    rough_gradient,
    scale,
    shrink,
    smallest_inside,
    zero_data,
    zero_signal,
)

HTP, COSAMP, SUBSPACE = range(3)
STATIONARY = 1e-15  # the gradient, as a share of ||y||, at which conjugate gradients stop
CLEAR = 1e-6  # Sizes that differ by this share of ||x|| are far from counting as equal.
PURSUIT_PATIENCE, PURSUIT_PROGRESS = 30, 0.999  # So many rounds must lower the residual to this.
AMP_PATIENCE, AMP_PROGRESS = 100, 0.99

FITTED = 1e-10  # A residual of this share of ||y|| ends NIHT and AMP,
UNRESOLVED = 100 * FITTED  # and so an entry of this share cannot be told from zero.
SETTLED = 1e-6  # A step of this share of the residual ends them too.
MARGIN, SHRINKAGE = 0.01, 2.0  # Blumensath and Davies's c and kappa
DIVERGED = 1e6  # times ||y||
STALE, SHRUNK = 32, 0.1  # AMP's residual is made exact after so many rounds, or at this share.


@portable
def match(s: Matching, steps: int) -> int:
    """Orthogonal matching pursuit. Return how many choices it made."""
    for size in range(steps):
        best = strongest(s)
        if best < 0:
            return size
        admit(s, size, best)
    return steps


@portable
def _misfit(s: Stored, x: Vector, residual: Vector) -> None:
    put(s, s.y, residual)
    add_image(s, -1.0, x, residual)


@portable
def fit(s: Stored, x: Vector) -> None:
    """Replace x by the best fit to y on the support; of several, that of least norm.

    Conjugate gradients from zero find it, since they never leave the span of the rows.
    """
    if fit_directly(s, x):
        return
    slope, direction = zero_signal(s, 4), zero_signal(s, 5)
    residual, image = zero_data(s, 6), zero_data(s, 7)
    put(s, direction, x)
    put(s, s.y, residual)
    count, before = s.tally[0], 1.0
    for _ in range(20 + 5 * count):
        overlaps(s, residual, slope)
        squared = dot(s, slope, slope)
        if not squared > count * (STATIONARY * s.size) * (STATIONARY * s.size):
            break
        scale(s, squared / before, direction)
        add(s, 1.0, slope, direction)
        scale(s, 0.0, image)
        add_image(s, 1.0, direction, image)
        reach, before = squared / dot(s, image, image), squared
        add(s, -reach, image, residual)
        add(s, reach, direction, x)


@portable
def pursue(s: Stored, method: int, k: int, max_rounds: int) -> Vector:
    """The pursuits that choose k columns, fit them, and choose again."""
    x, best, residual = zero_signal(s, 0), zero_signal(s, 1), zero_data(s, 2)
    put(s, s.y, residual)
    least, waited = inf, 0
    for rounds in range(max_rounds):
        widens = method == COSAMP or (method == SUBSPACE and rounds > 0)
        count = 2 * k if method == COSAMP else k
        choose_ahead(s, 1.0 if method == HTP else 0.0, x, residual, count, widens)
        if widens:
            fit(s, x)
            choose(s, x, k)
        if method == COSAMP:
            restrict(s, x)
        elif repeats(s, rounds):
            break
        else:
            fit(s, x)
        _misfit(s, x, residual)
        left = sqrt(dot(s, residual, residual))
        waited = 0 if left < PURSUIT_PROGRESS * least else waited + 1
        if method == HTP or waited == 0:
            least = left
            put(s, x, best)
        if method == HTP:  # No slope exceeds the residual, so a small one cannot move the support.
            if smallest_inside(s, x, 0.0, x) > 2 * s.stretch * left + CLEAR * sqrt(dot(s, x, x)):
                break
        elif waited == PURSUIT_PATIENCE or left <= NEGLIGIBLE * s.size:
            break
    return best


@portable
def _change_support(
    s: Stored, x: Vector, slope: Vector, reach: float, k: int, move: Vector, image: Vector
) -> None:
    """Threshold a step, and shorten it until the residual must fall. ``image`` is A times it."""
    while True:
        put(s, x, move)
        add(s, reach, slope, move)
        choose(s, move, k)
        restrict(s, move)
        add(s, -1.0, x, move)
        scale(s, 0.0, image)
        add_image(s, 1.0, move, image)
        too_long = reach * dot(s, image, image) > (1 - MARGIN) * dot(s, move, move)
        if not (too_long and largest_outside(s, x) > 0):
            return
        reach /= SHRINKAGE * (1 - MARGIN)


@portable
def descend(s: Stored, k: int, max_rounds: int) -> Vector:
    """NIHT. A round that provably keeps the support needs no gradient outside it.

    Those slopes differ from the latest known by no more than the residual has drifted since.
    """
    x, slope, move = zero_signal(s, 0), zero_signal(s, 1), zero_signal(s, 2)
    residual, image, drift = zero_data(s, 3), zero_data(s, 4), zero_data(s, 5)
    put(s, s.y, residual)
    gradient(s, residual, slope)
    choose(s, slope, k)
    outside = inf
    for _ in range(max_rounds):
        overlaps(s, residual, move)
        scale(s, 0.0, image)
        add_image(s, 1.0, move, image)
        curvature = dot(s, image, image)
        reach = dot(s, move, move) / curvature if curvature > 0 else 1.0
        steepest = outside + s.stretch * sqrt(dot(s, drift, drift))
        if not reach * steepest < smallest_inside(s, x, reach, move):
            gradient(s, residual, slope)
            _change_support(s, x, slope, reach, k, move, image)
            outside, reach = largest_outside(s, slope), 1.0
            scale(s, 0.0, drift)
        add(s, reach, move, x)
        add(s, -reach, image, residual)
        add(s, -reach, image, drift)
        left = sqrt(dot(s, residual, residual))
        if left <= FITTED * s.size or reach * sqrt(dot(s, image, image)) <= SETTLED * left:
            break
    return x


@portable
def pass_messages(s: Stored, multiple: float, max_rounds: int) -> tuple[Vector, bool]:
    """AMP, whose threshold is this ``multiple`` of ``||z||``. Also say whether it diverged.

    Rough products only ever meet z and the moves of x, so their errors shrink along with those.
    """
    x, move, slope = zero_signal(s, 0), zero_signal(s, 1), zero_signal(s, 2)
    z, residual = zero_data(s, 3), zero_data(s, 4)
    put(s, s.y, z)
    put(s, s.y, residual)
    left = exact_at = s.size
    least, waited = inf, 0
    for rounds in range(1, max_rounds + 1):
        rough_gradient(s, z, slope)
        active = shrink(s, slope, multiple * left, x, move, z)
        if rounds % STALE == 0 or left < SHRUNK * exact_at:
            exact_at = left
            _misfit(s, x, residual)
        else:
            add_rough_image(s, -1.0, move, residual)
        add(s, 1.0, residual, z)
        left, waited = sqrt(dot(s, z, z)), waited + 1
        if left < AMP_PROGRESS * least:
            least, waited = left, 0
        settled = active > 0 and sqrt(dot(s, move, move)) <= SETTLED * left
        if settled or waited == AMP_PATIENCE or not FITTED * s.size < left < DIVERGED * s.size:
            break
    return x, left > DIVERGED * s.size
