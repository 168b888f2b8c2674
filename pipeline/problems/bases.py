"""The orthonormal bases in which a signal or an image can be sparse."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import SweepError
from ..validation import COUNT, canonical, checked, choice, listed
from .instances import Numbers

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
