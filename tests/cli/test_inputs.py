import csv
import gzip
import io
import json
import signal
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.support import process
from tests.support.build import counts
from tests.support.process import eventually

SALES = ["order,sku,name,qty", "1,0042,Tea,1", "1,7,,1", "2,0042,tea?,1", "2,7,,-1", "3,0042,Tea,1"]
COLUMNS = ("--basket-column", "order", "--item-column", "sku", "--quantity-column", "qty")
COUNTS = {("0042",): 3, ("7",): 1, ("0042", "7"): 1}


def test_a_table_is_summed_up_on_standard_error(fifg, fimi):
    outcome = fifg.ok("run", fimi(SALES, "s.csv").name, *COLUMNS, "--format", "fimi")
    assert outcome.out == "0042 7 (1)\n"
    assert outcome.err.splitlines() == [
        "Read 3 baskets with 4 items from s.csv.",
        "Found 1 line with a return (a quantity of zero or less): 5",
        "Returns cancelled 0 items sold on the same receipt.",
    ]


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet"])
def test_tables_on_standard_input(fimi, form):
    path = fimi(SALES, "s")
    if form == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    elif form == "parquet":
        parquet.write_table(pa.Table.from_pylist(list(csv.DictReader(SALES))), path)
    with path.open() as piped:
        done = process.run("run", "-", *COLUMNS, "--min-count", 1, "--format", "json", stdin=piped)
    assert counts(json.loads(done.stdout)) == COUNTS


def test_json_lines_from_a_pipe_are_live(fifg, spawn):
    running = spawn("run", "-", "--store", "fifg.db", "--max-age", "100ms", stdin=subprocess.PIPE, bufsize=0)
    running.stdin.write(b'["whole milk", "jam"]\n')
    eventually(lambda: "jam, whole milk" in fifg("itemsets").out)


def test_ctrl_c_leaves_a_pipe_that_has_given_half_a_table(fifg, spawn):
    running = spawn("run", "-", *COLUMNS, "--store", "fifg.db", stdin=subprocess.PIPE, bufsize=0)
    running.stdin.write("\n".join(SALES + SALES[1:] * 20_000).encode())
    running.send_signal(signal.SIGINT)
    assert running.wait(30) == 130
    assert fifg.json("status")["baskets"] == 0


def test_a_file_counts_once_when_compressed_later(fifg, fimi):
    path = fimi(SALES, "s.csv")
    once = fifg.json("run", path, *COLUMNS, "--store", "s.db")
    Path("s.csv.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert fifg.json("run", "s.csv.gz", *COLUMNS, "--store", "s.db") == once
    Path("s.csv.gz").write_bytes(gzip.compress(path.read_bytes() + b"4,7,,1\n"))
    assert fifg.json("run", "s.csv.gz", *COLUMNS, "--store", "s.db")["baskets"] == once["baskets"] + 1


def test_a_stored_file_is_not_taken_as_read_with_other_options(fifg, fimi):
    path = fimi(SALES, "s.csv")
    fifg.ok("run", path, *COLUMNS, "--store", "s.db")
    assert fifg("run", path, *COLUMNS[:4], "--store", "s.db").failed(2, f"as read with {' '.join(COLUMNS)}")
    assert "0042 (Tea), 7" in fifg.ok("run", path, *COLUMNS, "--name-column", "name", "--store", "s.db").out


def test_names_are_beside_ids_in_every_format(fifg, fimi):
    fifg.ok("run", fimi(SALES, "s.csv"), *COLUMNS, "--name-column", "name", "--store", "fifg.db")
    assert [(row["items"], row["names"]) for row in fifg.json("itemsets")["itemsets"]] == [
        (["0042", "7"], ["Tea", None])
    ]
    (row,) = csv.DictReader(io.StringIO(fifg.ok("itemsets", "--format", "csv").out))
    assert (json.loads(row["names"]), row["count"]) == (["Tea", None], "1")
    assert fifg.ok("itemsets", "--format", "fimi").out == '0042 7 (1) # "Tea", null\n'


@pytest.mark.parametrize(
    "lines",
    [
        ["1,tea", '2,"nuts, mixed"'],
        ["Products", "aisle;Product Name;SKU", "4;tea;1", "", "4;nuts, mixed;2"],
        ["category_id,product_id,description,name", "5,1.0,x,tea", '5,2.0,y,"nuts, mixed"'],
        ["product;id", "tea;1", "nuts, mixed;2"],
        ["product_id\tdescription", "1\ttea", "2\tnuts, mixed"],
    ],
)
def test_a_catalogue_names_products(fifg, fimi, lines):
    catalogue, named = fimi(lines, "names.csv"), "1 (tea), 2 (nuts, mixed)"
    assert named in fifg.ok("run", fimi(["1 2"]), "--catalogue", catalogue).out
    fifg.ok("run", fimi(["1 2"]), "--store", "fifg.db")
    assert named in fifg.ok("itemsets", "--catalogue", catalogue).out


@pytest.mark.parametrize(
    ("lines", "cause"), [(["a,b,c", "1,2,3"], "'a', 'b', 'c'"), (["1,tea", "1,jam"], "line 2: '1' is named both")]
)
def test_an_unclear_catalogue_is_refused(fifg, fimi, lines, cause):
    assert fifg("run", fimi(["1 2"]), "--catalogue", fimi(lines, "names.csv")).failed(2, cause)
