"""The page of `fifg granules --plot`: the Col rule at work, and the sizes that it gave."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from fifg_stream.model.arrays import Floats
from fifg_stream.output.html import charts
from fifg_stream.output.html.page import figures, lead, note, write_page
from fifg_stream.text import counted

Sizes = Sequence[tuple[int, str]]  # of each granule, with why it closed
Curves = Mapping[int, Mapping[str, Floats]]  # by granule

_CURVES = (
    "Coverage (cov) rises with each basket, and specificity (sp) falls with each difference between neighbours. "
    "Col is their product, and a granule closes when that stops growing."
)


def write_granules(path: Path, sizes: Sizes, curves: Curves, no_curves: str) -> None:
    """`no_curves` says why there are none, if so."""
    drawn = {
        f"Granule {number}": charts.lines(
            {name: values.tolist() for name, values in some.items()},
            ("1", counted(len(some["Col"]), "basket")),
            "{:.2g}".format,
        )
        for number, some in curves.items()
    }
    sections = {
        "The Col rule": lead(_CURVES) + (figures(drawn) if drawn else note(no_curves)),
        "Sizes": sizes_section(sizes),
    }
    write_page(path, "Granules", f"{counted(sum(size for size, _ in sizes), 'basket')}.", sections)


def sizes_section(sizes: Sizes) -> str:
    if not sizes:
        return note("There are none.")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in Counter(reason for _, reason in sizes).most_common())
    chart = charts.lines({"": [size for size, _ in sizes]}, ("first", "last"), "{:,.0f}".format, width=960)
    return (
        lead(f"Baskets in each of {counted(len(sizes), 'granule')}, in the order stored. Closed by: {reasons}.") + chart
    )
