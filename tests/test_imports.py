"""Imports point one way, and the core does no I/O."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each may import only from those after it, and from the small modules at the top of the package.
LAYERS = [{"cli"}, {"api"}, {"consumers", "producers"}, {"broker", "store"}, {"formats"}, {"mining"}, {"granulation"}]
ONLY_IN = {"kafka": {"broker"}, "typer": {"cli"}, "rich": {"cli"}, "pyarrow": {"formats"}}
NOT_IN_THE_CORE = {"datetime", "io", "logging", "os", "pathlib", "socket", "sqlite3", "sys", "time", "now_ms", "ms_ago"}


def wrong_imports(layer, source):
    rank = {name: number for number, names in enumerate(LAYERS) for name in names}
    imported = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names]
    for name in imported:
        top, second, *_ = *name.split("."), ""
        is_upward = top == "fifg_stream" and second != layer and rank.get(second, 99) <= rank.get(layer, len(LAYERS))
        is_io = layer in ("mining", "granulation") and {top, name.split(".")[-1]} & NOT_IN_THE_CORE
        if not top or is_upward or is_io or layer not in ONLY_IN.get(top, {layer}):
            yield name


def test_the_source_keeps_to_it():
    found, layers = {}, set()
    for path in (
        path for folder in ("fifg_stream", "consumers", "producers") for path in (ROOT / folder).rglob("*.py")
    ):
        parts = [part for part in path.relative_to(ROOT).parts if part != "fifg_stream"]
        if parts not in (["__init__.py"], ["__main__.py"]):  # the two ways in
            layers.add(layer := parts[0] if len(parts) > 1 else None)
            found[path] = list(wrong_imports(layer, path.read_text()))
    assert {path: names for path, names in found.items() if names} == {}
    assert layers == {None}.union(*LAYERS)


@pytest.mark.parametrize(
    ("layer", "source"),
    [
        ("mining", "from fifg_stream.store.reader import Reader"),
        ("store", "def f():\n    from fifg_stream import broker"),
        ("granulation", "import time"),
        ("mining", "from fifg_stream.times import now_ms"),
        ("consumers", "import kafka.errors"),
        ("formats", "from ..cli import main"),
        (None, "import fifg_stream.mining"),
    ],
)
def test_the_check_can_fail(layer, source):
    assert list(wrong_imports(layer, source))
