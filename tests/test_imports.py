"""Imports point one way and form no circle, and the core does no I/O."""

import ast
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package may import only those after it, and the two small modules at the top of fifg_stream.
LAYERS = [
    {"cli"},
    {"api"},
    {"consumers", "producers"},
    {"questions", "broker"},
    {"options", "store"},
    {"readers", "output", "registry"},
    {"records"},
    {"parsing"},
    {"analysis"},
    {"mining", "granulation", "matching"},
    {"model"},
    {"runtime"},
]
KEPT_APART = {"store": {"mining", "analysis", "output"}}
ONLY_IN = {
    "kafka": {"broker"},
    "typer": {"cli"},
    "rich": {"cli"},
    "pyarrow": {"readers", "records", "parsing"},
    "python_calamine": {"readers"},
    "xlsxwriter": {"output"},
    "sqlite3": {"store"},
    "jinja2": {"output"},
    "fastavro": {"registry"},
    "google": {"registry"},
    "jsonschema_rs": {"registry"},
}
CORE = {"granulation", "matching", "mining", "analysis"}
NOT_IN_THE_CORE = {"datetime", "io", "logging", "os", "pathlib", "socket", "sys", "time", "clock"}


def sources():
    """The text of each module of the product, by its name."""
    paths = (path for folder in ("fifg_stream", "consumers", "producers") for path in (ROOT / folder).rglob("*.py"))
    return {
        ".".join(["fifg_stream", *path.relative_to(ROOT).with_suffix("").parts]).replace(
            "fifg_stream.fifg_stream", "fifg_stream"
        ): path.read_text()
        for path in paths
    }


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def wrong_imports(layer, source):
    rank = {name: number for number, names in enumerate(LAYERS) for name in names}
    for name in imported(source):
        top, second, *_ = *name.split("."), ""
        is_ours = top == "fifg_stream" and second != layer
        is_upward = is_ours and rank.get(second, 99) <= rank.get(layer, len(LAYERS))
        is_apart = is_ours and second in KEPT_APART.get(layer, ())
        is_io = layer in CORE and set(name.split(".")) & NOT_IN_THE_CORE
        if not top or is_upward or is_apart or is_io or layer not in ONLY_IN.get(top, {layer}):
            yield name


def check_no_circle(modules):
    """An import inside a function, or for type checking only, counts too."""
    graph = {
        module: {part for name in imported(source) for part in (name, name.rpartition(".")[0]) if part in modules}
        for module, source in modules.items()
    }
    TopologicalSorter(graph).prepare()


def test_the_source_keeps_to_its_layers():
    found, layers = {}, set()
    for module, source in sources().items():
        _, *parts = module.split(".")
        if parts not in (["__init__"], ["__main__"]):  # the two ways in
            layers.add(layer := parts[0] if len(parts) > 1 else None)
            found[module] = list(wrong_imports(layer, source))
    assert {module: names for module, names in found.items() if names} == {}
    assert layers == {None}.union(*LAYERS)


def test_no_imports_form_a_circle():
    check_no_circle(sources())
    with pytest.raises(CycleError):
        check_no_circle({"p.a": "from p.b import x", "p.b": "def f():\n    from p import a"})


@pytest.mark.parametrize(
    ("layer", "source"),
    [
        ("mining", "from fifg_stream.store.interface import Store"),
        ("store", "def f():\n    from fifg_stream import broker"),
        ("store", "from fifg_stream.mining.miner import mine"),
        ("granulation", "import time"),
        ("mining", "from fifg_stream.runtime.clock import now_ms"),
        ("consumers", "import kafka.errors"),
        ("consumers", "import sqlite3"),
        ("readers", "from ..cli import main"),
        (None, "import fifg_stream.mining"),
    ],
)
def test_the_check_can_fail(layer, source):
    assert list(wrong_imports(layer, source))


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for source in sources().values()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_mining_and_analysis_name_no_flag():
    flags = {module: re.findall(r"--[a-z][a-z-]+", source) for module, source in sources().items()}
    assert "--min-support" in flags["fifg_stream.options.mining"]
    assert {module for module in flags if flags[module] and module.split(".")[1] in ("mining", "analysis")} == set()
