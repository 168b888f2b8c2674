"""From a sweep's criteria and measures, built-in or the user's, to checked `Score`s."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..errors import SweepError
from ..problems.kinds import describe
from ..trials.definition import SCORE_FIELDS, Definition, Score
from ..trials.penalties import LASSO_RULES
from ..trials.scores.criteria import AUTO, CRITERIA
from ..trials.scores.measures import ETA_SUPPORTS, MEASURES, RESERVED
from ..trials.scoring import ARRAYS, is_free_name
from ..user.inputs import Inputs, is_function, short_name
from ..validation import REQUIRED, SCALAR, TEXT, checked, choice, keyed, listed, peek, read
from .arguments import told_keys
from .grid import Grid
from .roster import Roster, shown


def _items(value: Any, place: str) -> list[Any]:
    return [] if isinstance(value, list | tuple) and not value else listed(value, place)


def _table(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {"name": value}


def _own(
    table: Mapping[str, Any], grid: Grid, inputs: Inputs, extra: Collection[str], place: str
) -> Score:
    function = inputs.add_function(peek(table, "name"), 0, place)
    free = [name for name in function.parameters if name not in (*ARRAYS, *SCORE_FIELDS)]
    given = keyed(table, ("name", *extra, *free), place)
    options = {key: checked(SCALAR, given[key], f"{place}.{key}") for key in free if key in given}
    told = told_keys(function, grid, (*ARRAYS, *options))
    for name in function.lacking((*ARRAYS, *options, *told)):
        raise SweepError(
            f"{place}: {function.name} needs {name}. It can be handed {', '.join(ARRAYS)} and "
            "the problem's keys; give anything else as an option or a default"
        )
    label = checked(TEXT, given.get("label", short_name(function.name)), place)
    better = (
        choice(given["better"], ("smaller", "larger"), f"{place}.better")
        if "better" in given
        else ""
    )
    return Score(label, function.name, options, told, better)


def _criterion(value: Any, primary: bool, grid: Grid, inputs: Inputs, place: str) -> Score:
    table, labelled = _table(value), {} if primary else {"label": (TEXT, "")}
    if is_function(peek(table, "name")):
        return _own(table, grid, inputs, labelled, place)
    names = (AUTO, *CRITERIA) if primary else tuple(CRITERIA)
    name = choice(peek(table, "name"), names, place, "criterion")
    fields = CRITERIA[name].options if name in CRITERIA else {}
    options = read(table, {"name": (names, REQUIRED), **labelled, **fields}, place)
    return Score(options.pop("label", "") or name, options.pop("name"), options)


def resolve_criterion(value: Any, grid: Grid, inputs: Inputs) -> Score:
    return _criterion(value, True, grid, inputs, "criterion")


def _distinct(scores: list[Score], prefix: str, place: str) -> tuple[Score, ...]:
    """The first of a name keeps it; later ones are told apart by their options."""
    found: dict[str, Score] = {}
    for score in scores:
        if score.label in found and score != found[score.label]:
            ending = "_".join(map(shown, score.options.values()))
            score = replace(score, label=f"{score.label}_{ending}".removesuffix("_"))
        if found.setdefault(score.label, score) != score:
            raise SweepError(
                f"{place}: two are called {score.label!r}; give one a label of its own"
            )
        if not (prefix + score.label).replace(".", "").replace("-", "").isidentifier():
            raise SweepError(
                f"{place}: {score.label!r} cannot name a variable; give it a plain label"
            )
    return tuple(score for _, score in sorted(found.items()))


def resolve_extra_criteria(value: Any, grid: Grid, inputs: Inputs) -> tuple[Score, ...]:
    place = "extra_criteria"
    scores = [_criterion(item, False, grid, inputs, place) for item in _items(value, place)]
    return _distinct(scores, "recovered_", place)


def resolve_measures(
    value: Any, eta_supports: Any, grid: Grid, inputs: Inputs
) -> tuple[Score, ...]:
    place, scores = "measures", []
    for table in map(_table, _items(value, place)):
        if is_function(peek(table, "name")):
            score = _own(table, grid, inputs, ("label", "better"), place)
            if not is_free_name(score.label, (*RESERVED, *grid.cells[0])):
                raise SweepError(
                    f"{place}: a store cannot take the name {score.label!r}; give another, as in "
                    '{ name = ..., label = "mine" }'
                )
        else:
            name = choice(keyed(table, ["name"], place).get("name"), MEASURES, place, "measure")
            score = Score(name, name)
        scores.append(score)
    for support in _items(eta_supports, "eta_supports"):
        name = f"eta_{choice(support, ETA_SUPPORTS, 'eta_supports')}"
        scores += [Score(name, name), Score(f"{name}_trimmed", f"{name}_trimmed")]
    return _distinct(scores, "", place)


def refuse_inapplicable(definition: Definition, roster: Roster) -> None:
    """A criterion of the Lasso's says nothing of an algorithm that solves none."""
    for score in definition.verdicts().values():
        if score.name not in CRITERIA or not CRITERIA[score.name].of_the_lasso:
            continue
        for algorithm in definition.algorithms:
            method = definition.method(algorithm)
            able = method.penalty_rules is LASSO_RULES and not (
                "belief" in method.facts and roster.gives_belief
            )
            for cell in roster.curves:
                if not able or method.penalty_in(cell, algorithm.options) is None:
                    raise SweepError(
                        f"the criterion {score.name} is about the built-in Lasso of a real signal, "
                        f"which {algorithm.label} at {describe(cell)} does not solve; choose "
                        "another criterion, or move that algorithm to another sweep"
                    )
