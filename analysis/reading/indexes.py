"""An index of real numbers in which 0.3 finds 0.30000000000000004, and the reverse."""

from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

ROUNDING = 1e-12  # relative to the label


class RoundedIndex(pd.Index):  # type: ignore[misc]
    """Looks a label up as the nearest of its values, if they differ only by rounding."""

    @classmethod
    def of(cls, values: Any, name: Any = None) -> "RoundedIndex":
        index: RoundedIndex = cls._simple_new(np.asarray(values, float), name)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.to_numpy(), self.name)

    def _snapped(self, labels: Any) -> Any:
        wanted, values = np.asarray(labels), self.to_numpy()
        if wanted.dtype.kind != "f" or values.dtype.kind != "f" or not len(values):
            return labels
        order = np.sort(values)
        nearest = order[((order[1:] + order[:-1]) / 2).searchsorted(wanted)]
        close = np.isclose(wanted, nearest, ROUNDING, 0) & ~np.isin(wanted, values)
        return np.where(close, nearest, wanted)[()]

    def get_loc(self, key: Any) -> Any:
        return super().get_loc(self._snapped(key))

    def get_indexer(self, target: Any, *arguments: Any, **options: Any) -> Any:
        return super().get_indexer(self._snapped(target), *arguments, **options)

    def slice_indexer(self, start: Any = None, end: Any = None, step: Any = None) -> Any:
        return super().slice_indexer(self._snapped(start), self._snapped(end), step)
