"""The package as users get it: in an environment of its own, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOP_NAMES = "import importlib.metadata as m; print(*{f.parts[0] for f in m.files('fifg-stream')} - {'..'}, sep='\\n')"


def call(*command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def package(source):
    if source == "git":
        return f"git+{ROOT.as_uri()}"
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "./source")
    shutil.rmtree("source")
    (wheel,) = Path().glob("*.whl")
    return wheel


def versions(which):
    if which == "lowest":
        declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        return [re.sub(r">=([\d.]+).*", r"==\1", requirement) for requirement in declared]
    return ["--constraint", ROOT / "constraints.txt"] if which == "pinned" else []


@pytest.mark.slow
def test_an_installed_copy_runs_the_demo_and_the_pipeline(pytestconfig, cluster, fimi):
    call(pytestconfig.getoption("--install-python"), "-m", "venv", "env")
    python, fifg = (Path("env/bin", name).absolute() for name in ("python", "fifg"))
    wanted = package(pytestconfig.getoption("--install-from")), *versions(pytestconfig.getoption("--install-versions"))
    call(python, "-m", "pip", "install", *wanted)
    assert [name for name in call(python, "-c", TOP_NAMES).split() if not name.endswith(".dist-info")] == [
        "fifg_stream"
    ]

    assert "link weakened" in call(fifg, "demo")
    assert "addEventListener" in Path("fifg-demo.html").read_text()

    table = fimi(["order,sku,name", "1,7,tea", "1,8,jam", "2,7,tea", "2,8,jam", "3,7,tea"], "sales.csv")
    call(
        fifg,
        "replay",
        table,
        "--basket-column",
        "order",
        "--item-column",
        "sku",
        "--name-column",
        "name",
        *cluster.options,
    )
    call(fifg, "granulate", "--drain", *cluster.options)
    (row,) = json.loads(call(fifg, "worker", "--drain", "--format", "json", *cluster.options))["itemsets"]
    assert (row["names"], row["count"]) == (["tea", "jam"], 2)
    assert call(python, "-c", "import fifg_stream as f; print(f.open('fifg.db').itemsets().baskets)") == "3\n"
