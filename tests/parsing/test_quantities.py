"""Quantities, as tills and spreadsheets write them."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.model.receipts import MAX_QUANTITY, ONE_UNIT
from fifg_stream.parsing.quantities import parse_quantity

WRITTEN = {
    "2": ["2", "+2", "2.", "2.0", "2,00", "02", "2e0", "2.000"],
    "-2": ["-2", "- 2", "\u22122", "(2)", "2-", "(2.00)"],
    "0": ["0", "-0", "0.000", "0,0", "(0)", "0e999"],
    "0.5": [".5", ",5", "0,500", "5E-1"],
    "1234": ["1,234", "1 234", "1\u00a0234", "1'234", "1,234.00", "1.234,00"],
    "1234567": ["1,234,567", "1.234.567", "12,34,567"],
    "1234.567": ["1234,567", "1.234,567"],
    "0.000001": ["1e-6", "1e-30"],  # the least amount is still a sale
}


@pytest.mark.parametrize(("value", "text"), [(value, text) for value, texts in WRITTEN.items() for text in texts])
def test_written_forms(value, text):
    assert parse_quantity(text) == Decimal(value) * ONE_UNIT


@pytest.mark.parametrize("text", ["", "two", "-", ".", "2 kg", "nan", "inf", "1/2", "--2", "2e", "²"])
def test_what_is_not_a_number(text):
    assert parse_quantity(text) is None


@given(st.integers(-MAX_QUANTITY, MAX_QUANTITY))
def test_six_decimals_are_exact(millionths):
    value = Decimal(millionths) / ONE_UNIT
    for text in (f"{value:f}", f"{value:,.6f}", str(float(value)), f"{value:.6f}".replace(".", ",")):
        assert parse_quantity(text) == millionths


def test_a_huge_quantity_is_held_at_the_limit():
    assert [parse_quantity(text) for text in ("1e999", "10000001")] == [MAX_QUANTITY] * 2
    assert parse_quantity("-" + "9" * 5000) == -MAX_QUANTITY


@given(st.text("0123456789.,'-+()eE ٣", max_size=10))
def test_any_text_gives_a_quantity_within_the_limit_or_none(text):
    assert abs(parse_quantity(text) or 0) <= MAX_QUANTITY
