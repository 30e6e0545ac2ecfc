"""The report's sections. Every piece of a user's text is escaped, and the page may load or run nothing but its own."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from importlib.resources import files

from fifg_stream.formats import wording
from fifg_stream.formats.page import charts
from fifg_stream.formats.page.charts import safe
from fifg_stream.formats.sheets import Sheet
from fifg_stream.formats.text import counted, iso_time

OPENING = '<!doctype html>\n<html lang="en" data-made-by="fifg">'
_LINKS, _LINKED_PRODUCTS, _LEAST_LIFT, _MOST_CHANCE = 60, 48, 1.5, 0.001
_NO_TIMES = "<p class=note>This needs baskets that have times.</p>"


@dataclass(frozen=True)
class Contents:
    itemsets: Sheet
    rules: Sheet
    changes: Sheet | None
    trends: Sequence[Sheet]
    granules: Sequence[tuple[int, str]]  # the size of each, and why it closed
    held_ms: tuple[int, int] | None
    zone: tzinfo
    made_ms: int


def page(contents: Contents) -> str:
    zone = contents.zone
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    sections = {
        "What goes together": _together(contents.rules),
        "What changed": _changes(contents.changes, zone),
        "Trends": _trends(contents.trends, zone) if contents.changes is not None else _NO_TIMES,
        "Rules": _lead("Confidence is how often a rule holds. A lift of 1 is what chance would give.")
        + _table(contents.rules, zone),
        "Top itemsets": _lead("The sets of items that the most baskets hold. Gsup is the paper's upper bound.")
        + _table(contents.itemsets, zone),
        "Granules": _granules(contents.granules),
    }
    policy = f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}"
    links = "".join(f'<a href="#s{number}">{title}</a>' for number, title in enumerate(sections))
    body = "\n".join(
        f'<section id="s{n}"><h2>{title}</h2>{html}</section>' for n, (title, html) in enumerate(sections.items())
    )
    return f"""{OPENING}
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>What sells together</title>
<style>{style}</style>
<header><h1>What sells together</h1><p>{safe(_summary(contents))}</p><nav>{links}</nav></header>
<main>{body}</main>
<script>{script}</script>
</html>
"""


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _summary(contents: Contents) -> str:
    sheet, (since_ms, until_ms) = contents.itemsets, contents.held_ms or (None, None)
    selection = {**(sheet.setting.selection or {}), "since": iso_time(since_ms), "until": iso_time(until_ms)}
    made = wording.moment(iso_time(contents.made_ms // 60_000 * 60_000) or "", contents.zone)
    return (
        f"{counted(sheet.header['baskets'], 'basket')} {wording.selected(selection, contents.zone)}".strip()
        + f". Counts are exact. Made {made}."
    )


def _lead(text: str) -> str:
    return f"<p class=lead>{safe(text)}</p>"


def _table(sheet: Sheet, zone: tzinfo) -> str:
    notes = "".join(f"<p class=note>{safe(note)}</p>" for note in sheet.setting.notes)
    if not len(sheet):
        return notes or "<p class=note>There are none.</p>"
    shown = sorted(wording.shown_columns(sheet.key, sheet.header).items(), key=lambda pair: pair[1][1] is not None)
    head = "".join(
        f"<th{' class=n' * bool(figure)}><button>{safe(title.strip())}</button></th>" for title, (_, figure) in shown
    )
    rows = []
    for row in sheet.rows():
        cells = []
        for _, (column, figure) in shown:
            text = safe(wording.cell_text(column, row[column], figure, sheet.setting.names, zone))
            cells.append(
                f'<td class=n data-value="{min(row[column] or 0, 1e308)}">{text}</td>' if figure else f"<td>{text}</td>"
            )
        rows.append(f"<tr>{''.join(cells)}</tr>")
    search = (
        f'<input type=search placeholder="Search {counted(len(sheet), "row")}" aria-label="Search the {sheet.key}">'
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f"<div class=listing>{search}<div class=rows>{table}</div></div>{notes}"


def _together(rules: Sheet) -> str:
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
            tip = f"{wording.named(pair, rules.setting.names)}: {figures}"
            links[pair] = charts.Link(pair[0], pair[1], rule["count"], tip)
    if not links:
        return "<p class=note>No two products sell together much more often than chance would have them.</p>"
    lead = f"Pairs that sell together at least {_LEAST_LIFT} times as often as chance. A thicker line is more baskets."
    return _lead(lead) + charts.circle(list(links.values()), rules.setting.names)


def _changes(changes: Sheet | None, zone: tzinfo) -> str:
    if changes is None:
        return _NO_TIMES
    now, then = (wording.selected(side or {}, zone) for side in (changes.setting.selection, changes.header["against"]))
    lead = (
        f"{counted(changes.header['baskets'], 'basket')} {now}, against {changes.header['against_baskets']:,} {then}. "
        "A link that grew means that the items go together more than they did, and not just that they sell more."
    )
    return _lead(lead) + _table(changes, zone)


def _trends(trends: Sequence[Sheet], zone: tzinfo) -> str:
    figures = []
    for trend in trends:
        rows = list(trend.rows())
        usual = sorted(row["baskets"] for row in rows if row["baskets"])
        least = usual[len(usual) // 2] / 10 if usual else math.inf
        points = [row["support"] if row["baskets"] >= least else None for row in rows]
        ends = (wording.moment(rows[0]["since"], zone), wording.moment(rows[-1]["since"], zone))
        caption = safe(wording.named(trend.header["items"], trend.setting.names))
        figures.append(f"<figure><figcaption>{caption}</figcaption>{charts.line(points, ends, wording.share)}</figure>")
    if not figures:
        return "<p class=note>There is no link to follow.</p>"
    lead = "The share of baskets that hold each set, period by period. Periods with very few baskets are left out."
    return f"{_lead(lead)}<div class=grid>{''.join(figures)}</div>"


def _granules(granules: Sequence[tuple[int, str]]) -> str:
    if not granules:
        return "<p class=note>There are none.</p>"
    reasons: Mapping[str, int] = dict(Counter(reason for _, reason in granules).most_common())
    lead = f"Baskets in each of {counted(len(granules), 'granule')}, in the order stored. Closed by: "
    sizes = charts.line([size for size, _ in granules], ("first", "last"), lambda size: f"{size:,.0f}", width=960)
    return _lead(lead + ", ".join(f"{count:,} {reason}" for reason, count in reasons.items()) + ".") + sizes
