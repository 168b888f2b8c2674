"""A store's (algorithm, cell) pairs as the series of a plot: their points, and their names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..meaning.weighting import Floats
from ..reading.dataset import best_axis, cells, coordinates, curves, definition, labels, varying
from ..reading.options import (
    disclosed,
    is_set,
    knows_signal,
    labels_and_entries,
    option_named,
    swept_options,
)
from ..reading.refusals import AnalysisError
from ..reading.wording import shown
from ..statistics.etas import collapse
from ..theory.bounds import theta
from .captions import Term, axis_label, equation, literal, term, value_text, visible

Names = Iterable[str] | Mapping[str, str] | None
Places = NDArray[np.intp]

RESCALED = {"m/n": "m", "theta": "m", "rescaled_m": "m", "noise_variance": "noise_std"}
DEFAULT = "default"


class Key(NamedTuple):
    """A problem's key or an algorithm's option, which may have the same name."""

    name: str
    option: bool
    term: Term


Facts = Mapping[Key, Any]


@dataclass(frozen=True)
class Series:
    """One curve. It indexes an array over algorithms and cells as ``values[series.at]``.

    Attributes
    ----------
    x
        Its points' places. None if it has one value for the whole axis.
    name, facts
        Its algorithm, without the swept options, and the values that tell it from its namesakes.
        The name may be "", if it is the plot's only one.
    look
        The number of its style, if that is not its place in the legend.
    shaded
        Whether it is one of a family on a colour scale.
    """

    at: tuple[Places, Places]
    x: Floats | None
    name: str
    facts: Facts
    look: int | None = None
    shaded: bool = False

    def text(self, without: Iterable[Key] = ()) -> str:
        told = [equation(key.term, v) for key, v in self.facts.items() if key not in without]
        return ", ".join(filter(None, [self.name, *told]))


class Abscissa(NamedTuple):
    """``ticks`` name the places 0, 1, ..., if its values are not all finite numbers."""

    label: str
    ticks: list[str] | None = None


class _Algorithm(NamedTuple):
    name: str
    swept: dict[Key, Any]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _option_key(name: str, entry: Mapping[str, Any]) -> Key:
    """``irl1``'s rho is not the problem's."""
    return Key(name, True, term(name, own="code" in entry or name == "rho"))


def cell_key(data: xr.Dataset, name: str) -> Key:
    generated = ":" in definition(data).get("kind", "")
    return Key(name, False, term(name, own=generated and name in ("delta", "rho", "snr_db")))


def _without(label: str, option: str) -> str:
    """``lasso(bounds=[0 1], penalty=max(share=0.1))`` without ``share``, say."""
    setting = rf"{re.escape(option)}=[^,()]*"
    return re.sub(rf"\({setting}\)|(?<=\(){setting}, |, {setting}(?=[,)])", "", label)


def _algorithms(data: xr.Dataset, along: str = "") -> list[_Algorithm]:
    """Each with its numeric options that vary within its table, and with the option ``along``."""
    (given, entries), columns = labels_and_entries(data), swept_options(data)
    stems = np.array([label.partition("(")[0] for label in given])
    found = []
    for a, label in enumerate(given):
        name, swept = label, {}
        for option, column in columns.items():
            having = is_set(column)
            varies = len(set(column[having & (stems == stems[a])])) > 1
            if having[a] and (option == along or (varies and column.dtype.kind in "bif")):
                name = _without(name, option)
                value = entries[label].get("settings", {}).get(option, column[a].item())
                swept[_option_key(option, entries[label])] = value
        found.append(_Algorithm(name, swept))
    # "lasso" beside "lasso(penalty=0.1)" has the default penalty, and is no member of that family.
    keys = defaultdict[str, dict[Key, str]](dict)
    for item in found:
        keys[item.name] |= dict.fromkeys(item.swept, DEFAULT)
    return [item._replace(swept=keys[item.name] | item.swept) for item in found]


def _placed(values: list[Any]) -> tuple[Floats, list[str] | None]:
    if all(is_number(value) and np.isfinite(value) for value in values):
        return np.array(values, float), None
    kinds = sorted(set(values)) if all(map(is_number, values)) else list(dict.fromkeys(values))
    return np.array([kinds.index(value) for value in values], float), [*map(value_text, kinds)]


def _facts(data: xr.Dataset, rows: list[dict[str, Any]]) -> list[dict[Key, Any]]:
    keys = [cell_key(data, name) for name in varying(rows)]
    return [{key: row[key.name] for key in keys} for row in rows]


def _by_algorithm(
    data: xr.Dataset, groups: list[list[int]], facts: list[dict[Key, Any]], places: Floats
) -> list[Series]:
    places = np.broadcast_to(places, (data.sizes["algorithm"], data.sizes["cell"]))
    return [
        Series((np.full(len(g), a), np.array(g)), places[a, g], item.name, item.swept | told)
        for a, item in enumerate(_algorithms(data))
        for g, told in zip(groups, facts, strict=True)
    ]


def _along_cells(data: xr.Dataset, x: str) -> tuple[list[Series], Abscissa]:
    n, k, m = (data[name].values for name in "nkm")
    along, ticks = x, None
    if x in coordinates(data):
        places, ticks = _placed(data[x].values.tolist())
    elif x == "rescaled_m":
        along, places = "m", collapse(data)[x].values
    else:
        derived = {"m/n": m / n, "theta": theta(m, n, k), "noise_variance": data["noise_std"] ** 2}
        along, places = RESCALED[x], np.asarray(derived[x])
    keys, groups = curves(data.assign_coords({x: ("cell", places)}) if ticks else data, along)
    rows = cells(data)
    facts = _facts(data, [{key: rows[group[0]][key] for key in keys} for group in groups])
    label = axis_label(cell_key(data, x).term)
    return _by_algorithm(data, groups, facts, places), Abscissa(label, ticks)


def _along_option(data: xr.Dataset, x: str) -> tuple[list[Series], Abscissa]:
    """An algorithm without the option has one value for the whole axis."""
    families, has = defaultdict[Any, dict[int, Any]](dict), is_set(swept_options(data)[x])
    if not has.any():
        raise AnalysisError(f"none of {', '.join(labels(data))} has the option {x}")
    for a, (item, knows) in enumerate(zip(_algorithms(data, x), knows_signal(data), strict=True)):
        value = None
        if has[a]:
            axis = next(key for key in item.swept if key.name == x)
            value = item.swept.pop(axis)
        families[item.name, tuple(item.swept.items()), knows][a] = value
    given = {a: v for family in families.values() for a, v in family.items() if v is not None}
    places, ticks = _placed(list(given.values()))
    place, series, facts = dict(zip(given, places, strict=True)), [], _facts(data, cells(data))
    for (name, swept, _), family in families.items():
        members = np.array(sorted(family, key=lambda a: place.get(a, 0)))
        where = np.array([place[a] for a in members]) if members[0] in place else None
        series += [
            Series((members, np.full(len(members), c)), where, name, dict(swept) | told)
            for c, told in enumerate(facts)
        ]
    return series, Abscissa(axis_label(axis.term), ticks)


def renamed(series: list[Series], names: Names, aliases: list[dict[str, Facts]]) -> list[Series]:
    """The series under the user's ``names``.

    A mapping's key is a series' whole text or one of its ``aliases``, which each give the facts
    that the new name leaves to be told. The last that matches wins.
    """
    texts = [item.text() for item in series]
    if names is None:
        return series
    if isinstance(names, Set):
        raise AnalysisError("names is a set, which has no order; give a list or a mapping")
    if not isinstance(names, Mapping):
        given = [names] if isinstance(names, str) else list(names)
        if len(given) != len(texts):
            raise AnalysisError(
                f"names has {len(given)} for {len(texts)} curves; they are {'; '.join(texts)}"
            )
        return [replace(s, name=visible(t), facts={}) for s, t in zip(series, given, strict=True)]
    meanings = [own | {t: own.get(t, {})} for own, t in zip(aliases, texts, strict=True)]
    for key in names.keys() - {old for own in meanings for old in own}:
        listing = ", ".join(map(repr, dict.fromkeys([*(next(iter(m)) for m in meanings), *texts])))
        raise AnalysisError(f"names has the key {key!r}, which is none of {listing}")
    found = list(series)
    for i, own in enumerate(meanings):
        for old in filter(names.__contains__, own):
            found[i] = replace(series[i], name=visible(names[old]), facts=own[old])
    return found


def _aliases(series: Series, algorithms: list[str]) -> dict[str, Facts]:
    """Its family's name, its algorithm's label, and its text as the store's keys spell it."""
    found = {series.name: series.facts}
    if len(set(series.at[0])) == 1:
        label = algorithms[series.at[0][0]]
        own = {key: value for key, value in series.facts.items() if not key.option}
        spelt = [f"{key.name} = {shown(value)}" for key, value in own.items()]
        found.setdefault(label, own)
        found.setdefault(", ".join([label, *spelt] if algorithms[1:] or not own else spelt), {})
    return found


def _titled(data: xr.Dataset, series: list[Series], names: Names) -> list[Series]:
    """The series with their final names, which are no longer plain text but Matplotlib's."""
    algorithms, knowing = labels(data), knows_signal(data)
    alone = len({item.name for item in series}) == 1 and not any(knowing)
    usual = [replace(s, name="" if alone and s.facts else literal(s.name)) for s in series]
    final = renamed(usual, names, [_aliases(item, algorithms) for item in series])
    return [replace(s, name=disclosed(s.name, knowing[s.at[0][0]])) for s in final]


def grouped(data: xr.Dataset, names: Names, without: Iterable[str] = ()) -> list[Series]:
    """A series for each algorithm and set of cells that differ only in the keys ``without``."""
    rows = [{k: v for k, v in row.items() if k not in without} for row in cells(data)]
    groups = defaultdict[Any, list[int]](list)
    for c, row in enumerate(rows):
        groups[tuple(row.values())].append(c)
    facts = _facts(data, [rows[group[0]] for group in groups.values()])
    return _titled(data, _by_algorithm(data, list(groups.values()), facts, np.zeros(1)), names)


def series_along(data: xr.Dataset, x: str, names: Names) -> tuple[list[Series], Abscissa]:
    """The curves along a problem's key, a rescaled one, a swept option or ``"algorithm"``."""
    if x == "algorithm":
        ticks, everyone = (
            [item.text() for item in grouped(data, names, coordinates(data))],
            np.arange(len(labels(data))),
        )
        series = [
            Series((everyone, np.full(len(ticks), c)), everyone.astype(float), "", told)
            for c, told in enumerate(_facts(data, cells(data)))
        ]
        return series, Abscissa("", ticks)
    if option := option_named(data, x):
        series, abscissa = _along_option(data, option)
    elif x in coordinates(data) or x in RESCALED:
        series, abscissa = _along_cells(data, x)
    else:
        choices = ", ".join([*swept_options(data), *coordinates(data), *RESCALED, "algorithm"])
        raise KeyError(f"x={x!r} is none of {choices}")
    return _titled(data, series, names), abscissa


def swept_axis(data: xr.Dataset) -> str:
    """The key or option with the most values along one curve; else ``"algorithm"``."""
    along = best_axis(data)
    lengths = {"algorithm": 1, along: max(map(len, curves(data, along)[1]))}
    for name in {key.name: None for item in _algorithms(data) for key in item.swept}:
        if option_named(data, name):
            lengths[name] = max(len(item.at[0]) for item in _along_option(data, name)[0])
    return max(lengths, key=lengths.__getitem__)
