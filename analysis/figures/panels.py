"""How a plot's series are told apart: by a legend, by a colour scale, and by panels."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil
from typing import Any

from .captions import equation
from .series import Key, Series, is_number

MOST_ENTRIES = 9  # in one panel's legend
LEAST_FOR_SCALE = 5  # values of a numeric key; fewer are quicker to read from a legend
MOST_SHADED = 12  # series in one panel, if they are of several families that share a colour scale
MOST_PANELS = 36


@dataclass(frozen=True)
class Panel:
    """``series`` lack the facts that the ``title`` gives, and each has its ``look``."""

    title: str
    series: list[Series]


@dataclass(frozen=True)
class Scale:
    """The numeric key that colour stands for, and its values in order."""

    key: Key
    values: list[float]

    def rank(self, series: Series) -> int | None:
        value = series.facts.get(self.key)
        return self.values.index(value) if value in self.values else None


def entry(series: Series, scale: Scale | None) -> str:
    """Its text in the legend, which the members of a family on the colour scale share."""
    return series.text([scale.key] if scale and scale.rank(series) is not None else [])


def _keys(series: Iterable[Series]) -> list[Key]:
    """The problem's keys before the options, so that algorithms stay in one panel if they can."""
    return sorted({key: None for s in series for key in s.facts}, key=lambda key: key.option)


def _values(series: Iterable[Series], key: Key) -> list[Any]:
    return list(dict.fromkeys(s.facts[key] for s in series if key in s.facts))


def _dropping(series: Iterable[Series], keys: Sequence[Key]) -> list[Series]:
    return [replace(s, facts={k: v for k, v in s.facts.items() if k not in keys}) for s in series]


def _scale(series: list[Series]) -> Scale | None:
    """Several algorithms in a few cells are better compared in a panel for each cell."""
    algorithms = len({s.text([key for key in s.facts if not key.option]) for s in series})
    scales = [
        Scale(key, values)
        for key in _keys(series)
        if len(values := sorted(filter(is_number, _values(series, key)))) >= LEAST_FOR_SCALE
        if key.option or algorithms <= 2 or len(values) > MOST_SHADED
    ]
    return max(scales, key=lambda scale: len(scale.values), default=None)


def _followers(series: list[Series], leader: Key) -> list[Key]:
    """The problem's keys that follow from another, as k may from n."""
    pairs = {
        key: {(s.facts.get(leader), s.facts.get(key)) for s in series} for key in _keys(series)
    }
    return [
        key
        for key, seen in pairs.items()
        if key != leader and not key.option and len(seen) == len(pairs[leader])
    ]


def _crowded(series: list[Series], scale: Scale | None) -> bool:
    shaded = [s for s in series if scale and scale.rank(s) is not None]
    families = len({entry(s, scale) for s in shaded})
    entries = families + len(series) - len(shaded)
    return entries > MOST_ENTRIES or families > 2 or (families > 1 and len(shaded) > MOST_SHADED)


def _split(series: list[Series], keys: Sequence[Key]) -> list[list[Series]]:
    """A series that lacks a key, such as a baseline without the option, joins all its panels."""
    groups = [series]
    for key in keys:
        groups = [
            [s for s in group if s.facts.get(key, value) == value]
            for group in groups
            for value in _values(group, key) or [None]
        ]
    return groups


def _by_family(series: list[Series], scale: Scale | None) -> list[list[Series]]:
    """A panel for each family on the scale, with the baselines; then panels of equal size."""
    families, others = defaultdict[str, list[Series]](list), list[Series]()
    for item in series:
        shaded = scale and scale.rank(item) is not None
        (families[entry(item, scale)] if shaded else others).append(item)
    if families and len(others) < MOST_ENTRIES:
        return [family + others for family in families.values()]
    size = ceil(len(others) / ceil(len(others) / MOST_ENTRIES))
    return [*families.values(), *(others[i : i + size] for i in range(0, len(others), size))]


def _groups(series: list[Series], scale: Scale | None) -> list[list[Series]]:
    """The split with the fewest panels that crowds none, by the problem's keys if those will do."""
    keys = [key for key in _keys(series) if not scale or key != scale.key]
    problem = [key for key in keys if not key.option]
    for allowed in problem, keys:
        for count in (*range(min(len(allowed), 3)), len(allowed)):
            splits = (_split(series, chosen) for chosen in combinations(allowed, count))
            if good := [split for split in splits if not any(_crowded(g, scale) for g in split)]:
                return min(good, key=len)
    return [
        part
        for group in _split(series, problem)
        for part in (_by_family(group, scale) if _crowded(group, scale) else [group])
    ]


def _titled(groups: list[list[Series]], scale: Scale | None) -> list[Panel]:
    """What is constant within each panel moves from the legend to the titles."""
    keys = [
        key
        for key in _keys(s for group in groups for s in group)
        if len(groups) > 1 and all(len(_values(group, key)) <= 1 for group in groups)
        if not scale or key != scale.key
    ]
    one_name = len(groups) > 1 and all(len({s.name for s in group}) == 1 for group in groups)
    panels = []
    for group in groups:
        told = [equation(key.term, value) for key in keys for value in _values(group, key)]
        series = _dropping(group, keys)
        if one_name:
            told, series = [group[0].name, *told], [replace(s, name="") for s in series]
        panels.append(Panel(", ".join(filter(None, told)), series))
    return panels


def _with_looks(panels: list[Panel], scale: Scale | None) -> list[Panel]:
    """An entry looks the same in every panel. Two series that share a text do not.

    If each cell has one curve and one level line, the two share a colour.
    """
    looks: dict[Any, int] = {}
    for panel in panels:
        seen = Counter[str]()
        curves = {s.at[1][0]: s for s in panel.series if s.x is not None}
        levels = {s.at[1][0] for s in panel.series if s.x is None}
        paired = 1 < len(curves) == len(panel.series) / 2 and levels == curves.keys() and not scale
        for i, item in enumerate(panel.series):
            seen[item.text()] += 1
            text = entry(curves[item.at[1][0]] if paired else item, scale)
            look = looks.setdefault((text, seen[item.text()]), len(looks))
            panel.series[i] = item if item.look is not None else replace(item, look=look)
    return panels


def arranged(series: list[Series], *, split: bool) -> tuple[list[Panel], Scale | None]:
    """The panels, of which there is one unless they may be ``split``, and their colour scale."""
    if scale := _scale(series):
        series = _dropping(series, _followers(series, scale.key))
    groups = _groups(series, scale) if split and series else [list(series)]
    return _with_looks(_titled(groups, scale), scale), scale
