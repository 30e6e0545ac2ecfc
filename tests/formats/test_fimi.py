import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import InputError
from fifg_stream.formats.fimi import read_fimi
from fifg_stream.granulation.position import position

words = st.text("07aNé=<[\x1b日", min_size=1, max_size=3)


def read(data, step=1 << 20):
    batches = list(read_fimi((data[at : at + step] for at in range(0, len(data), step)), "f.dat"))
    ends = [end for batch in batches for end in batch.ends.tolist()]
    assert ends == [position(number + 1) for number in range(len(ends))]
    return [basket for batch in batches for basket in batch.as_lists()]


@given(
    st.lists(st.lists(words, max_size=6), max_size=12),
    st.sampled_from([" ", "\t", " \t "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.booleans(),
    st.integers(1, 50),
)
def test_however_a_file_is_saved_and_chunked_it_reads_the_same(lines, space, newline, encoding, last_newline, step):
    text = newline.join(space.join(line) for line in lines) + newline * last_newline
    assert read(text.encode(encoding), step) == [list(dict.fromkeys(line)) for line in lines if line]


def test_ids_stay_text():
    assert read(b"7 007 NA 7.0 -1\n") == [["7", "007", "NA", "7.0", "-1"]]


def test_many_distinct_labels():
    lines = [[str(number), str(number // 3 + 10**6)] for number in range(50_000)]
    assert read("\n".join(map(" ".join, lines)).encode()) == lines


@pytest.mark.parametrize("step", [3, 1 << 20])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"whole milk,jam", "found ','"),
        (b"tea;jam", "found ';'"),
        (b'"whole milk" jam', "found '\"'"),
        (b'["tea"]', "found '\\[\"'"),
        (b"caf\xe9 tea", "not UTF-8"),
        (b"tea\xc2\xa0jam", r"found '\\xa0'"),
        (b"t\x00e\x00a\x00", r"found '\\x00'"),
        (b"# exported on Monday", "it looks like a comment"),
        (b"@ITEM=1=tea", "it looks like a comment"),
        (b"x" * 1001, "an item's label takes 1,001 bytes, and the limit is 1,000"),
    ],
)
def test_what_is_not_fimi_is_refused_with_its_line(line, cause, step):
    with pytest.raises(InputError, match=f"f.dat, line 3: {cause}"):
        read(b"tea jam\r\n\r\n" + line + b"\r\noil\r\n", step)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gzip.compress(b"tea jam\n"), "not UTF-8"),
        (lambda: "tea jam\n".encode("utf-16"), "not UTF-8"),
        (lambda: " ".join(map(str, range(20_001))).encode(), "20,001 distinct items"),
        (lambda: " ".join(f"{i:01000}" for i in range(501)).encode(), "labels take 501,000 bytes"),
        (lambda: b"tea " * (5 << 20), "longer than the limit of 16 MiB"),
    ],
)
def test_binary_and_oversized_input_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        read(make())
