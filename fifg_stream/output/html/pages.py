"""The two pages: the report, and the page of `fifg granules --plot`.

Users' text is escaped, and a page has a policy that lets it load nothing else.
"""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from importlib.resources import files
from pathlib import Path
from statistics import median_high
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fifg_stream.model.arrays import Floats
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import iso_time
from fifg_stream.output.files import write_file
from fifg_stream.output.html.charts import Links, circle_chart, line_chart
from fifg_stream.output.result_table import ResultTable
from fifg_stream.output.wording import cell_text, items_text, selection_text, share_text, time_text
from fifg_stream.text import counted, printable

# The circle shows only pairs that clearly beat chance, and no more of them than can be read.
_MIN_LIFT = 1.5
_MAX_P_VALUE = 0.001
_MAX_LINKS = 60
_MAX_LINKED_PRODUCTS = 48

GranuleSizes = Sequence[tuple[int, str]]  # for each granule, its number of baskets and the reason that it closed


def _printable_value(value: object) -> object:
    """Return what a template prints for a value, before escaping. Markup, from a macro or `|safe`, is left alone."""
    return value if hasattr(value, "__html__") else printable(str(value))


def _inline_asset(name: str) -> dict[str, str]:
    """Return the text of a style sheet or script, and the hash by which the Content-Security-Policy allows it."""
    text = files(__package__).joinpath(name).read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": text, "hash": f"sha256-{digest}"}


# The environment compiles each template on its first use, and keeps it for every later page.
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    finalize=_printable_value,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(counted=counted, style=_inline_asset("page.css"), script=_inline_asset("page.js"))


def _write_page(path: Path, template: str, **values: object) -> None:
    """Render a template to a file. Raise `InputError` if its name is of another format or it holds something else."""
    write_file(path, "html", [_TEMPLATES.get_template(template).render(values).encode()])


def write_report_page(
    path: Path,
    itemsets: ResultTable,
    rules: ResultTable,
    changes: ResultTable | None,
    trends: Sequence[ResultTable],
    granules: GranuleSizes,
    time_range_ms: tuple[int, int] | None,
    zone: tzinfo,
    made_ms: int,
) -> None:
    """Write the report as one HTML file.

    `time_range_ms` is the period that the selected baskets span. It and `changes` are None unless they have times.
    """
    since_ms, until_ms = time_range_ms or (None, None)
    selection = replace(itemsets.context.selection, since_ms=since_ms, until_ms=until_ms)
    made_minute_ms = made_ms // 60_000 * 60_000
    links = _clear_links(rules)
    _write_page(
        path,
        "report.html",
        baskets=itemsets.header["baskets"],
        selection=selection_text(selection, zone),
        made=time_text(iso_time(made_minute_ms) or "", zone),
        circle=circle_chart(links, rules.context.names) if links else None,
        min_lift=_MIN_LIFT,
        changes=None if changes is None else _changes_section(changes, zone),
        trends={items_text(trend.header["items"], trend.context.names): _trend_chart(trend, zone) for trend in trends},
        rules=_listing(rules, zone),
        itemsets=_listing(itemsets, zone),
        sizes=_sizes_section(granules),
    )


def _listing(table: ResultTable, zone: tzinfo) -> dict[str, Any]:
    """Return the values for a table that the reader can search and sort. The columns of figures come last.

    A cell is its text and the number to sort it by. That is None if the cell is sorted by its text.
    """
    columns = sorted(table.shown, key=lambda column: column.style.is_figure)
    rows = [
        [
            (
                cell_text(row[key], style, table.context.names, zone),
                min(row[key] or 0, 1e308) if style.is_figure else None,  # JavaScript cannot read Python's "inf"
            )
            for _, key, style in columns
        ]
        for row in table.rows()
    ]
    return {"name": table.key, "columns": columns, "rows": rows, "notes": table.context.notes}


def _clear_links(rules: ResultTable) -> Links:
    """Return the pairs to draw on the circle, taking them from the rules in order until it is full."""
    links: dict[tuple[str, str], dict[str, Any]] = {}
    for rule in rules.rows():
        pair = tuple(sorted(rule["antecedent"] + rule["consequent"]))
        is_clear = len(pair) == 2 and rule["lift"] >= _MIN_LIFT and rule["p_value"] <= _MAX_P_VALUE
        if is_clear and len(links) < _MAX_LINKS and len(set(pair).union(*links)) <= _MAX_LINKED_PRODUCTS:
            links[pair] = rule
    return links


def _changes_section(changes: ResultTable, zone: tzinfo) -> dict[str, Any]:
    """Return the values for the section that compares two periods."""
    return {
        "baskets": changes.header["baskets"],
        "selection": selection_text(changes.context.selection, zone),
        "against_baskets": changes.header["against_baskets"],
        "against_selection": selection_text(changes.context.against or Selection(), zone),
        "listing": _listing(changes, zone),
    }


def _trend_chart(trend: ResultTable, zone: tzinfo) -> dict[str, Any]:
    """Return the chart of an itemset's support over time. It skips periods with under a tenth of the usual baskets."""
    periods = list(trend.rows())
    sizes = [period["baskets"] for period in periods if period["baskets"]]
    min_baskets = median_high(sizes) / 10 if sizes else math.inf
    supports = [period["support"] if period["baskets"] >= min_baskets else None for period in periods]
    x_labels = (time_text(periods[0]["since"], zone), time_text(periods[-1]["since"], zone))
    return line_chart({"": supports}, x_labels, share_text)


def write_granules_page(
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
    _write_page(path, "granules.html", curves=charts, why_no_curves=why_no_curves, sizes=_sizes_section(sizes))


def _sizes_section(sizes: GranuleSizes) -> dict[str, Any]:
    """Return the values for the section on the granules' sizes, which the report has too."""
    baskets = [size for size, _ in sizes]
    return {
        "granules": len(sizes),
        "baskets": sum(baskets),
        "reasons": Counter(reason for _, reason in sizes).most_common(),
        "chart": line_chart({"": baskets}, ("first", "last"), "{:,.0f}".format, width=960),
    }
