"""Compiled kernels are cached, and never outlive the source that they were compiled from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fifg_stream
from fifg_stream.runtime.kernel_cache import _LAYERS
from tests.test_imports import LAYERS, imported, sources

# A tiny package with the real compiler settings, so that no test here compiles the product's kernels.
SOURCES = {
    "__init__.py": "",
    "limits.py": "HUNDREDS = 100",
    "granulation/constants.py": "TENS = 10",
    "mining/steps.py": """
from fifg_stream.runtime.jit import step

@step
def units():
    return 1
""",
    "mining/adding.py": """
from fifg_stream.granulation.constants import TENS
from fifg_stream.runtime.jit import kernel
from fifg_stream.limits import HUNDREDS
from fifg_stream.mining.steps import units

@kernel
def total():
    return HUNDREDS + TENS + units()

@kernel
def third(numbers):
    return numbers[2]
""",
    "runtime/__init__.py": "",
    "cli/main.py": "",
}
IMPORT = "from fifg_stream.mining.adding import third, total"
ASK = f"{IMPORT}; print(total(), 'cached' if total.stats.cache_hits else 'compiled')"


@pytest.fixture(autouse=True)
def _package():
    for name, text in SOURCES.items():
        path = Path("fifg_stream", name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    for name in ("jit.py", "kernel_cache.py"):
        shutil.copy(Path(fifg_stream.__file__).with_name("runtime") / name, "fifg_stream/runtime")


def python(code, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], env=environment | variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def edit(name, old, new):
    """Change a file but keep its size and time, so that only its content shows the change."""
    path = Path("fifg_stream", name)
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cache_files(folder="."):
    return sorted(Path(folder).rglob("*.nb[ic]"))


def faults_in(listed):
    """Yield what is wrong with a list of the packages that may hold kernels, lowest first."""
    packages = set().union(*LAYERS)
    for module, source in sources().items():
        package = module.split(".")[1]
        ours = [name for name in imported(source) if name.startswith("fifg_stream.")]
        if package in listed:
            # Any import could bring in a kernel or a constant, so every one counts.
            unwatched = packages - set(listed[: listed.index(package) + 1])
            yield from (f"{package} needs {other} first" for other in unwatched & {name.split(".")[1] for name in ours})
        elif any(name.startswith("fifg_stream.runtime.jit") for name in ours):
            yield f"{package} has kernels"


def test_each_package_with_kernels_is_listed_after_all_that_it_imports():
    assert set(faults_in(_LAYERS)) == set()
    assert {"model needs runtime first", "mining has kernels"} <= set(faults_in(("model", "runtime")))


def test_a_change_to_a_step_or_a_constant_in_another_file_compiles_again_and_leaves_no_old_files():
    assert python(ASK) == "111 compiled"
    edit("mining/steps.py", "return 1", "return 2")
    assert python(ASK) == "112 compiled"
    edit("granulation/constants.py", "10", "20")
    assert python(ASK) == "122 compiled"
    edit("limits.py", "100", "200")
    edit("mining/adding.py", "@kernel", "\n@kernel")  # numba names a file by its kernel's line number
    assert python(ASK) == "222 compiled"
    assert len(cache_files()) == 2


def test_the_cache_survives_new_file_times_and_changes_that_no_kernel_can_see():
    assert python(ASK, NUMBA_CACHE_DIR="cache") == "111 compiled"
    Path("fifg_stream/cli/main.py").write_text("print()")
    for path in Path("fifg_stream").rglob("*.py"):
        os.utime(path, (1, 1))
    assert python(ASK, NUMBA_CACHE_DIR="cache") == "111 cached"
    assert cache_files() == cache_files("cache")


def test_a_process_that_ran_through_an_upgrade_caches_nothing():
    upgrade = "open('fifg_stream/limits.py', 'w').write('HUNDREDS = 200')"
    assert python(f"import fifg_stream.runtime.jit; {upgrade}; {ASK}") == "211 compiled"
    edit("limits.py", "200", "100")
    assert python(ASK) == "111 compiled"


def test_runs_with_and_without_bounds_checks_keep_separate_code():
    past_the_end = f"""{IMPORT}
import numpy
try:
    print(third(numpy.arange(3)[:2]), bool(third.stats.cache_hits))
except IndexError:
    print("refused")
"""
    assert python(past_the_end) == "2 False"
    assert python(past_the_end, NUMBA_BOUNDSCHECK="1") == "refused"
    assert python(past_the_end) == "2 True"


def test_code_that_a_race_left_under_other_argument_types_is_not_run():
    ask = f"{IMPORT}; import numpy; print(third(numpy.arange(3)), third(numpy.arange(3) / 4))"
    assert python(ask) == "2 0.5"
    for_integers, for_floats = sorted(Path().rglob("*third*.nbc"))
    shutil.copy(for_floats, for_integers)
    assert python(ask) == "2 0.5"


def test_other_packages_keep_their_cache():
    Path("other.py").write_text("import numba\n@numba.njit(cache=True)\ndef one():\n    return 1")
    ask = f"{IMPORT}; total(); from other import one; one(); print(bool(one.stats.cache_hits))"
    assert python(ask) == "False"
    edit("limits.py", "100", "200")
    assert python(ask) == "True"


def test_an_install_that_cannot_be_written_caches_in_the_home_folder():
    Path("fifg_stream/mining/__pycache__").touch()  # not even root can make the folder now
    home = {"HOME": str(Path("home").absolute()), "XDG_CACHE_HOME": str(Path("home").absolute())}
    assert [python(ASK, **home), python(ASK, **home)] == ["111 compiled", "111 cached"]
    assert cache_files() == cache_files("home")
