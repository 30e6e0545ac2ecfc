"""The values for the page of `fifg granules --plot`: the Col rule's curves, and the sizes of the granules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fifg_stream.model.arrays import Floats
from fifg_stream.output.html.charts import line_chart
from fifg_stream.output.html.page import write_page
from fifg_stream.text import counted

GranuleSizes = Sequence[tuple[int, str]]  # for each granule, its number of baskets and the reason that it closed


def write_granules(
    path: Path, sizes: GranuleSizes, curves: Mapping[int, Mapping[str, Floats]], why_no_curves: str
) -> None:
    """Write the page about granules. `curves` has the Col rule's named curves for some granules, by granule id."""
    charts = {
        granule_id: line_chart(
            {name: values.tolist() for name, values in named_curves.items()},
            ("1", counted(len(named_curves["Col"]), "basket")),
            "{:.2g}".format,
        )
        for granule_id, named_curves in curves.items()
    }
    write_page(path, "granules.html", curves=charts, why_no_curves=why_no_curves, sizes=sizes_section(sizes))


def sizes_section(sizes: GranuleSizes) -> dict[str, Any]:
    """Return the values for the section on the granules' sizes, which the report has too."""
    baskets = [size for size, _ in sizes]
    return {
        "granules": len(sizes),
        "baskets": sum(baskets),
        "reasons": Counter(reason for _, reason in sizes).most_common(),
        "chart": line_chart({"": baskets}, ("first", "last"), "{:,.0f}".format, width=960),
    }
