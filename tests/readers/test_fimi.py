import gzip

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import InputError
from fifg_stream.readers.settings import InputFormat

words = st.text("07aNé=<[\x1b日", min_size=1, max_size=3)
PACKERS = [bytes, gzip.compress, zstandard.compress]


@given(
    st.lists(st.lists(words, max_size=6), max_size=12),
    st.sampled_from([" ", "\t", " \t "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n"]),
    st.sampled_from([("utf-8", None), ("utf-8-sig", None), ("utf-16", "utf-16")]),
    st.booleans(),
    st.sampled_from(PACKERS),
    st.integers(1, 50),
)
def test_however_it_is_saved_and_chunked_it_reads_the_same(read, lines, space, newline, encoding, last, pack, step):
    saved = (newline.join(space.join(line) for line in lines) + newline * last).encode(encoding[0])
    found = read(pack(saved[:9]) + pack(saved[9:]), "f.dat", step, encoding=encoding[1], format=InputFormat.FIMI)
    assert found.baskets == [list(dict.fromkeys(line)) for line in lines if line]


def test_ids_stay_text(read):
    assert read("7 007 NA 7.5 -1\n", "f.dat").baskets == [["7", "007", "NA", "7.5", "-1"]]


def test_many_distinct_labels(read):
    lines = [[str(number), str(number // 3 + 10**6)] for number in range(50_000)]
    assert read("\n".join(map(" ".join, lines)), "f.dat").baskets == lines


@pytest.mark.parametrize("step", [5, 1000])
@pytest.mark.parametrize("name", ["f.spmf", "f.txt"])
def test_spmf_headers_name_products_and_comments_are_reported(read, name, step):
    text = "@CONVERTED_FROM_TEXT\n@ITEM=1=nuts, mixed\n@ITEM=2=thé=vert\n# Monday, early\n1 2\n\n % note\n2 a#b\n"
    found = read(text, name, step)
    assert (found.baskets, found.names) == ([["1", "2"], ["2", "a#b"]], {"1": "nuts, mixed", "2": "thé=vert"})
    assert found.said.splitlines() == [
        f"Read 2 baskets with 4 items from {name}.",
        "Skipped 3 lines (a comment): 1, 4, 7",
        "Skipped 1 line (blank): 6",
    ]


@pytest.mark.parametrize("step", [3, 1 << 20])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"whole milk,jam", "found ','"),
        (b"tea;jam", "found ';'"),
        (b'"whole milk" jam', "found '\"'"),
        (b'["tea"]', "found '\\[\"'"),
        (b"caf\xe9 tea", "not UTF-8"),
        (b"@ITEM=1=caf\xe9", "not UTF-8"),
        (b"tea\xc2\xa0jam", r"found '\\xa0'"),
        (b"t\x00e\x00a\x00", r"found '\\x00'"),
        (b"x" * 1001, "an item's label takes 1,001 bytes, and the limit is 1,000"),
    ],
)
def test_what_is_not_fimi_is_refused_with_its_line(read, line, cause, step):
    with pytest.raises(InputError, match=f"f.dat, line 3: {cause}"):
        read(b"tea jam\r\n\r\n" + line + b"\r\noil\r\n", "f.dat", step)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gzip.compress(b"tea jam\n" * 99)[:-9], "gzip data is damaged"),
        (lambda: zstandard.compress(b"tea jam\n" * 99)[:-3], "zstd data is damaged"),
        (lambda: gzip.compress(b"tea jam\n") + b"junk", "gzip data is damaged"),
        (lambda: b"PK\x03\x04" + bytes(30), "workbook"),
        (lambda: "tea jam\n".encode("utf-16"), "--encoding"),
        (lambda: " ".join(map(str, range(20_001))).encode(), "20,001 distinct items"),
        (lambda: " ".join(f"{i:01000}" for i in range(501)).encode(), "labels take 501,000 bytes"),
        (lambda: b"tea " * (5 << 20), "longer than the limit of 16 MiB"),
        (lambda: zstandard.compress(b"a" * (20 << 20)) * 5000, "longer than the limit of 16 MiB"),
    ],
)
def test_binary_damaged_and_oversized_input_is_refused(read, make, cause):
    with pytest.raises(InputError, match=cause):
        read(make(), "f.dat")


@pytest.mark.parametrize(
    ("text", "baskets"),
    [
        ("tea\tjam\noil\tegg\n", [["tea", "jam"], ["oil", "egg"]]),
        ("1\t39\n1\t48\n2\t39\n", [["1", "39"], ["1", "48"], ["2", "39"]]),
        ("whole milk,jam\njam,tea,oil\ntea\n", [["whole milk", "jam"], ["jam", "tea", "oil"], ["tea"]]),
        ('\n["whole milk", "jam"]\n', [["whole milk", "jam"]]),
        ("[1, 2]\n", [["1", "2"]]),
    ],
)
def test_with_no_telling_name_the_text_decides(read, text, baskets):
    assert read(text, "export.txt").baskets == baskets


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Bon\tArtikel\n1\tTee\n1\tBrot\n", "'Bon', 'Artikel'"),
        ("Sales\n\norder|item\na|tea\na|jam\n", "--basket-column order --item-column item"),
        ("order item\n1 tea\n1 jam\n", "--delimiter space"),
        ("1 2 -1 3 -1 -2\n", "sequences or utilities"),
        ("1 2:10:5 5\n", "sequences or utilities"),
        ("whole milk\tjam\njam\n", "both tabs and spaces"),
    ],
)
def test_a_table_under_another_name_is_not_taken_for_fimi(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "export.txt")
