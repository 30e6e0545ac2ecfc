"""The page of `fifg report`. Every piece of a user's text is escaped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from fifg_stream.model.selection import Selection
from fifg_stream.model.times import iso_time
from fifg_stream.output import wording
from fifg_stream.output.html import charts
from fifg_stream.output.html.charts import safe
from fifg_stream.output.html.granules import Sizes, sizes_section
from fifg_stream.output.html.page import figures, lead, note, write_page
from fifg_stream.output.result_table import ResultTable
from fifg_stream.text import counted

_LINKS, _LINKED_PRODUCTS, _LEAST_LIFT, _MOST_CHANCE = 60, 48, 1.5, 0.001
_RULES = "Confidence is how often a rule holds. A lift of 1 is what chance would give."
_ITEMSETS = "The sets of items that the most baskets hold. Gsup is the paper's upper bound."
_NO_TIMES = note("This needs baskets that have times.")


@dataclass(frozen=True)
class ReportContents:
    itemsets: ResultTable
    rules: ResultTable
    changes: ResultTable | None
    trends: Sequence[ResultTable]
    granules: Sizes
    held_ms: tuple[int, int] | None
    zone: tzinfo
    made_ms: int


def write_findings(path: Path, contents: ReportContents) -> None:
    zone = contents.zone
    sections = {
        "What goes together": _together(contents.rules),
        "What changed": _changes(contents.changes, zone),
        "Trends": _NO_TIMES if contents.changes is None else _trends(contents.trends, zone),
        "Rules": lead(_RULES) + _table(contents.rules, zone),
        "Top itemsets": lead(_ITEMSETS) + _table(contents.itemsets, zone),
        "Granules": sizes_section(contents.granules),
    }
    write_page(path, "What sells together", _summary(contents), sections)


def _summary(contents: ReportContents) -> str:
    sheet, (since_ms, until_ms) = contents.itemsets, contents.held_ms or (None, None)
    selection = replace(sheet.context.selection, since_ms=since_ms, until_ms=until_ms)
    made = wording.time_text(iso_time(contents.made_ms // 60_000 * 60_000) or "", contents.zone)
    return (
        f"{counted(sheet.header['baskets'], 'basket')} {wording.selection_text(selection, contents.zone)}".strip()
        + f". Counts are exact. Made {made}."
    )


def _table(sheet: ResultTable, zone: tzinfo) -> str:
    notes = "".join(map(note, sheet.context.notes))
    if not len(sheet):
        return notes or note("There are none.")
    shown = sorted(sheet.shown, key=lambda column: column.style.is_figure)
    head = "".join(
        f"<th{' class=n' * style.is_figure}><button>{safe(title.strip())}</button></th>" for title, _, style in shown
    )
    rows = []
    for row in sheet.rows():
        cells = []
        for _, column, style in shown:
            text = safe(wording.cell_text(row[column], style, sheet.context.names, zone))
            cells.append(
                f'<td class=n data-value="{min(row[column] or 0, 1e308)}">{text}</td>'
                if style.is_figure
                else f"<td>{text}</td>"
            )
        rows.append(f"<tr>{''.join(cells)}</tr>")
    search = (
        f'<input type=search placeholder="Search {counted(len(sheet), "row")}" aria-label="Search the {sheet.key}">'
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f"<div class=listing>{search}<div class=rows>{table}</div></div>{notes}"


def _together(rules: ResultTable) -> str:
    links: dict[tuple[str, str], charts.Link] = {}
    for rule in rules.rows():
        pair = tuple(sorted(rule["antecedent"] + rule["consequent"]))
        is_clear = len(pair) == 2 and rule["lift"] >= _LEAST_LIFT and rule["p_value"] <= _MOST_CHANCE
        if (
            is_clear
            and len(links) < _LINKS
            and len({*pair, *(item for other in links for item in other)}) <= _LINKED_PRODUCTS
        ):
            figures = f"{counted(rule['count'], 'basket')}, lift {rule['lift']:.1f}"
            tip = f"{wording.items_text(pair, rules.context.names)}: {figures}"
            links[pair] = charts.Link(pair[0], pair[1], rule["count"], tip)
    if not links:
        return note("No two products sell together much more often than chance would have them.")
    said = f"Pairs that sell together at least {_LEAST_LIFT} times as often as chance. A thicker line is more baskets."
    return lead(said) + charts.circle(list(links.values()), rules.context.names)


def _changes(changes: ResultTable | None, zone: tzinfo) -> str:
    if changes is None:
        return _NO_TIMES
    now, then = (
        wording.selection_text(side or Selection(), zone)
        for side in (changes.context.selection, changes.context.against)
    )
    said = (
        f"{counted(changes.header['baskets'], 'basket')} {now}, against {changes.header['against_baskets']:,} {then}. "
        "A link that grew means that the items go together more than they did, and not just that they sell more."
    )
    return lead(said) + _table(changes, zone)


def _trends(trends: Sequence[ResultTable], zone: tzinfo) -> str:
    drawn = {}
    for trend in trends:
        rows = list(trend.rows())
        usual = sorted(row["baskets"] for row in rows if row["baskets"])
        least = usual[len(usual) // 2] / 10 if usual else math.inf
        points = [row["support"] if row["baskets"] >= least else None for row in rows]
        ends = (wording.time_text(rows[0]["since"], zone), wording.time_text(rows[-1]["since"], zone))
        drawn[wording.items_text(trend.header["items"], trend.context.names)] = charts.lines(
            {"": points}, ends, wording.share_text
        )
    if not drawn:
        return note("There is no link to follow.")
    return lead("The share of baskets that hold each pair. Periods with very few baskets are left out.") + figures(
        drawn
    )
