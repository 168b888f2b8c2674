"""Every export tells `help()` and the API reference what it takes and what it gives."""

import enum
import inspect
import re

import pytest

import wl1lab
from wl1lab.pipeline.sweeps.sweep import KEYS

PACKAGES = wl1lab, wl1lab.analysis, wl1lab.cluster, wl1lab.solvers
EXPORTS = {f"{p.__name__}.{name}": getattr(p, name) for p in PACKAGES for name in p.__all__}
CLASSES = {name: item for name, item in EXPORTS.items() if inspect.isclass(item)}
FUNCTIONS = {k: item for k, item in EXPORTS.items() if callable(item) and k not in CLASSES}
RECORDS = {k: c for k, c in CLASSES.items() if not issubclass(c, Exception | enum.Enum)}
LONGEST_ANNOTATION = 70


def section(item, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", inspect.getdoc(item), re.M | re.S)
    return found[1] if found else ""


def named(text):
    heads = (line.split(":")[0] for line in text.splitlines() if line[:1].strip())
    return {name.strip(" *\\") for head in heads for name in head.split(",")}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_parameters_and_result(name):
    function = FUNCTIONS[name]
    signature = inspect.signature(function)
    assert named(section(function, "Parameters")) == set(signature.parameters)
    assert section(function, "Returns") or signature.return_annotation in (None, "None")


@pytest.mark.parametrize("name", RECORDS)
def test_a_class_documents_its_fields(name):
    record = RECORDS[name]
    parameters = inspect.signature(record).parameters.values()
    fields = {p.name for p in parameters if p.kind != p.VAR_KEYWORD and p.name[0] != "_"}
    assert fields <= named(section(record, "Parameters") + section(record, "Attributes"))


def test_signatures_are_readable():
    unreadable = []
    for name, item in (FUNCTIONS | RECORDS).items():
        signature = inspect.signature(item)
        parts = [p.annotation for p in signature.parameters.values()], [signature.return_annotation]
        longest = max(len(inspect.formatannotation(each)) for part in parts for each in part)
        if longest > LONGEST_ANNOTATION or "<lambda>" in str(signature):
            unreadable.append(name)
    assert unreadable == []


def test_sweep_lists_its_keys():
    assert named(section(wl1lab.Sweep, "Parameters")) == {*KEYS, "folder"}
