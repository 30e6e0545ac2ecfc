"""The public files and their right answers, which are not part of the repository."""

import hashlib
import json
import os
from pathlib import Path

import pytest

FOLDER = Path(given).resolve() if (given := os.environ.get("FIFG_REFERENCE_DIR")) else None
needed = pytest.mark.skipif(FOLDER is None, reason="FIFG_REFERENCE_DIR does not name the reference data")


def rows(kind):
    return json.loads((FOLDER / "expected.json").read_text())[kind] if FOLDER else [{"file": "none"}]


def each(*kinds):
    chosen = [row for kind in kinds for row in rows(kind)]
    return pytest.mark.parametrize("row", chosen, ids=lambda row: f"{row['file']}-{row.get('min_support', '')}")


def call(row):
    return [data(row["file"]), *row.get("options", "").split(), "--min-support", row["min_support"]]


def data(name):
    return FOLDER / "data" / name


def digest(printed):
    lines = sorted("\t".join([*sorted(row["items"]), str(row["count"])]) + "\n" for row in printed["itemsets"])
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def paper_rule(row):
    return [text for name in ("alpha", "beta", "lag", "epsilon") for text in (f"--{name}", row[name])]


def paper_query(row, strictness):
    given = ["--min-support", row["min_support"], "--gamma", row["gamma"], "--length", row["length"]]
    return ["--measure", "gsup", "--strictness", strictness, *given]


def gsup_values(printed):
    return {" ".join(sorted(row["items"], key=int)): round(row["gsup"], 6) for row in printed["itemsets"]}


def size_facts(sizes, row):
    """What the row says of granule sizes, and the same facts of `sizes`."""
    expected = (row["granules"], row["first_sizes"], row["last_size"])
    return (len(sizes), sizes[: len(row["first_sizes"])], sizes[-1]), expected
