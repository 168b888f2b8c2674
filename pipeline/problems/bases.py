"""The orthonormal bases in which a signal or an image can be sparse."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wl1lab.solvers.internal import exact_kernel

from ..errors import SweepError
from ..validation import COUNT, canonical, checked, choice, listed
from .instances import Floats, Numbers

DCT = "dct"
ORTHOGONAL = 1e-8  # how far a wavelet's filter may be from orthogonal to its own shifts


def basis_name(given: Any, place: str) -> str:
    """``"dct"``, or an orthogonal wavelet as PyWavelets calls it."""
    if canonical(str(given)) == DCT:
        return DCT
    import pywt  # Slow to import.

    if (name := canonical(str(given))) not in pywt.wavelist(kind="discrete"):
        choice(given, (DCT, "haar", "db2", "db4", "sym8", "coif2"), place, "basis")
    taps = np.array(pywt.Wavelet(name).dec_lo)
    overlaps = np.correlate(taps, taps, "full")[len(taps) - 1 :: 2]
    if np.abs(overlaps - np.eye(1, len(overlaps))).max() > ORTHOGONAL:
        raise SweepError(
            f"{place}: {name} is not orthogonal, so an error in its coefficients is not the "
            "signal's; use haar, or a wavelet of the families db, sym or coif"
        )
    return name


def shape_of(given: Any, place: str) -> tuple[int, ...]:
    """From a list of sides, or from a cell's text such as ``32x48``."""
    sides = given.lower().split("x") if isinstance(given, str) else listed(given, place)
    return tuple(checked(COUNT, side, place) for side in sides)


class Basis:
    """The transform behind a sweep's ``basis`` and ``shape``, to see coefficients as a signal.

    A wavelet is periodic, and has as many levels as its length and the sides allow.

    Parameters
    ----------
    name
        ``"dct"``, or an orthogonal wavelet of PyWavelets such as ``"haar"`` or ``"db4"``.
    shape
        The length of a signal, or the sides of an image.

    Examples
    --------
    >>> basis = Basis("haar", (2, 2))
    >>> basis.analyse([[1, 1], [1, 1]]).round(9).tolist()
    [2.0, 0.0, 0.0, 0.0]
    >>> basis.synthesise([2, 0, 0, 0]).round(9).tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """

    def __init__(self, name: str, shape: int | Sequence[int] | str) -> None:
        self.name, self.shape = basis_name(name, "basis"), shape_of(shape, "shape")
        self._axes = tuple(range(-len(self.shape), 0))
        self._levels = min((side & -side).bit_length() - 1 for side in self.shape)
        if self.name != DCT:
            import pywt

            if self._levels == 0:
                raise SweepError(f"the wavelet {name} needs even sides, not {self.shape}; use dct")
            self._levels = max(min(self._levels, pywt.dwt_max_level(min(self.shape), self.name)), 1)

    def _stacked(self, values: ArrayLike) -> Numbers:
        array, n = np.array(values, complex if np.iscomplexobj(values) else float), prod(self.shape)
        if array.shape[-len(self.shape) :] == self.shape:
            return array
        if array.shape[-1:] != (n,):
            raise SweepError(f"shape {array.shape} must end in {self.shape} or in ({n},)")
        return array.reshape(*array.shape[:-1], *self.shape)

    def _wavelet_steps(self, array: Numbers, inverse: bool) -> Numbers:
        """In place: along each axis, a level's smooth half goes before its details."""
        import pywt

        steps = [(level, axis) for level in range(self._levels) for axis in self._axes]
        for level, axis in reversed(steps) if inverse else steps:
            smooth: Any = (..., *(slice(side >> level) for side in self.shape))
            corner = array[smooth]
            if inverse:
                corner[:] = pywt.idwt(*np.split(corner, 2, axis), self.name, "periodization", axis)
            else:
                corner[:] = np.concatenate(pywt.dwt(corner, self.name, "periodization", axis), axis)
        return array

    def analyse(self, signals: ArrayLike) -> Numbers:
        """The coefficients of a signal, or of several.

        Parameters
        ----------
        signals
            Its last axes have this basis's shape, or its last one has all n entries in row order.

        Returns
        -------
        numpy.ndarray
            n coefficients along the last axis, the coarsest first.
        """
        from scipy.fft import dctn

        array = self._stacked(signals)
        if self.name == DCT:
            array = dctn(array, axes=self._axes, norm="ortho", overwrite_x=True)
        else:
            array = self._wavelet_steps(array, inverse=False)
        return array.reshape(*array.shape[: -len(self.shape)], -1)

    def synthesise(self, coefficients: ArrayLike) -> Numbers:
        """The signal or image that has these coefficients, or several.

        Parameters
        ----------
        coefficients
            n along the last axis, such as a trial's ``estimate``.

        Returns
        -------
        numpy.ndarray
            Its last axes have this basis's shape.
        """
        from scipy.fft import idctn

        array = self._stacked(coefficients)
        if self.name == DCT:
            return np.asarray(idctn(array, axes=self._axes, norm="ortho", overwrite_x=True))
        return self._wavelet_steps(array, inverse=True)


@exact_kernel
def _halve(values: Floats, filters: Floats, out: Floats) -> None:
    """One level of a periodic wavelet along the middle of three axes, summed as PyWavelets does."""
    (outer, size, inner), taps = values.shape, filters.shape[1]
    for place in range(outer):
        for row in range(size // 2):
            centre = 2 * row + taps // 2
            smooth, detail = out[place, row], out[place, size // 2 + row]
            for i in range(inner):
                smooth[i] = detail[i] = 0.0
            for turn in range(taps):
                tap = centre - size - turn if turn <= centre - size else turn
                source = values[place, (centre - tap) % size]
                low, high = filters[0, tap], filters[1, tap]
                for i in range(inner):
                    smooth[i] += low * source[i]
                    detail[i] += high * source[i]


def _last_detail(array: Floats, wavelet: Any) -> Floats:
    """The last coefficients, by PyWavelets, from the entries near the edges.

    A fingerprint sees what is left of a zero there, and on ARM that library rounds otherwise.
    """
    import pywt

    reach = wavelet.dec_len
    while array.ndim > 1:
        if len(array) > 2 * reach:
            array = np.concatenate((array[:reach], array[-reach:]))
        array = pywt.dwt(array, wavelet, "periodization", 0)[1][-1]
    return array


def analysed_columns(basis: Basis, columns: Numbers) -> Numbers:
    """`Basis.analyse` for each column, all side by side. It may overwrite ``columns``."""
    array = np.ascontiguousarray(columns).reshape(*basis.shape, -1)
    if basis.name == DCT:
        from scipy.fft import dctn

        axes = range(len(basis.shape))
        return np.asarray(dctn(array, axes=axes, norm="ortho", overwrite_x=True)).reshape(
            columns.shape
        )
    import pywt

    array, wavelet = array.view(float), pywt.Wavelet(basis.name)
    last, filters = _last_detail(array, wavelet), np.array(wavelet.filter_bank[:2])
    for level in range(basis._levels):
        smooth = tuple(slice(side >> level) for side in basis.shape)
        corner = np.ascontiguousarray(array[smooth])
        for axis in range(len(basis.shape)):
            shape = prod(corner.shape[:axis]), corner.shape[axis], -1
            source, corner = corner, np.empty_like(corner)
            _halve(source.reshape(shape), filters, corner.reshape(shape))
        if level:
            array[smooth] = corner
        else:
            array = corner
    array = array.reshape(len(columns), -1)
    array[-1] = last
    return array.view(columns.dtype)
