"""The pages' pictures, as SVG."""

import html
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fifg_stream.text import printable

_RADIUS, _MARGIN, _LONGEST_LABEL, _COLOURS = 170, 235, 32, 8
_HEIGHT, _LEFT, _TOP, _BOTTOM, _NAMES = 130, 48, 10, 20, 30
_MOST_POINTS = 2000


class Link(NamedTuple):
    first: str
    second: str
    weight: float
    tip: str


def safe(text: str) -> str:
    return html.escape(printable(text))


def circle(links: Sequence[Link], names: Mapping[str, str]) -> str:
    """Products round a circle, with those that are linked side by side and of one colour."""
    groups = _groups(links)
    slots = [item for group in groups for item in (*group, None)]  # a gap after each group
    angles = {item: 2 * math.pi * (slot + 0.5) / len(slots) - math.pi / 2 for slot, item in enumerate(slots)}
    colours = {item: number % _COLOURS for number, group in enumerate(groups) for item in group}
    heaviest, parts = max(link.weight for link in links), []

    def at(item: str, radius: float = _RADIUS) -> str:
        return f"{radius * math.cos(angles[item]):.1f} {radius * math.sin(angles[item]):.1f}"

    for first, second, weight, tip in links:
        apart = abs(math.remainder(angles[first] - angles[second], math.tau)) / math.pi
        inner = _RADIUS * max(0.7 - 1.5 * apart, 0.1)
        path, width = f"M{at(first)}C{at(first, inner)} {at(second, inner)} {at(second)}", 1 + 7 * weight / heaviest
        parts.append(
            f'<path class="link c{colours[first]}" d="{path}" stroke-width="{width:.1f}">'
            f"<title>{safe(tip)}</title></path>"
        )
    for item, colour in colours.items():
        text, degrees = names.get(item, item), math.degrees(angles[item])
        short = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
        turned = 'transform="rotate(180)" x="-12" text-anchor="end"' if degrees > 90 else 'x="12"'
        parts.append(
            f'<g transform="rotate({degrees:.1f}) translate({_RADIUS})"><title>{safe(item)}</title>'
            f'<circle class="dot c{colour}" r="5"/><text {turned} dy="0.35em">{safe(short)}</text></g>'
        )
    longest = max(min(len(names.get(item, item)), _LONGEST_LABEL) for item in colours)
    half = _RADIUS + 30 + _MARGIN * longest // _LONGEST_LABEL
    box = f'viewBox="{-half} {-half} {2 * half} {2 * half}" width="{2 * half}"'
    return f'<svg class="circle" {box} role="img" aria-label="Products that sell together">{"".join(parts)}</svg>'


def lines(
    series: Mapping[str, Sequence[float | None]], ends: tuple[str, str], text: Callable[[float], str], width: int = 300
) -> str:
    """From 0 up, with their names beside them. Gaps are bridged, and a long series is thinned."""
    top = max((y for values in series.values() for y in values if y is not None), default=0) or 1
    floor, right, parts = _HEIGHT - _BOTTOM, width - (_NAMES if any(series) else 4), []
    for colour, (name, values) in enumerate(series.items()):
        points = [
            (_LEFT + x / max(len(values) - 1, 1) * (right - _LEFT), floor - y / top * (floor - _TOP))
            for x, y in enumerate(values)
            if y is not None
        ]
        path = " ".join(
            f"{x:.1f},{y:.1f}" for x, y in points[:: len(points) // _MOST_POINTS + 1] * (1 + (len(points) == 1))
        )
        parts.append(f'<polyline class="series c{colour}" points="{path}"/>')
        if name:
            parts.append(f'<text class="name c{colour}" x="{width}" y="{_TOP + 14 * (colour + 1)}">{safe(name)}</text>')
    return (
        f'<svg viewBox="0 0 {width} {_HEIGHT}" role="img" aria-label="From {safe(ends[0])} to {safe(ends[1])}">'
        f'<path class="axis" d="M{_LEFT} {_TOP}H{right}M{_LEFT} {floor}H{right}"/>{"".join(parts)}'
        f'<g class="tick" text-anchor="end"><text x="{_LEFT - 5}" y="{_TOP + 4}">{safe(text(top))}</text>'
        f'<text x="{_LEFT - 5}" y="{floor + 4}">0</text><text x="{right}" y="{_HEIGHT - 4}">{safe(ends[1])}</text>'
        f'<text x="{_LEFT}" y="{_HEIGHT - 4}" text-anchor="start">{safe(ends[0])}</text></g></svg>'
    )


def _groups(links: Sequence[Link]) -> list[list[str]]:
    """The connected groups, each in the order of a depth-first walk."""
    neighbours = defaultdict[str, list[str]](list)
    for link in links:
        neighbours[link.first].append(link.second)
        neighbours[link.second].append(link.first)

    def walk(item: str) -> list[str]:
        return [item, *(found for other in neighbours.pop(item) if other in neighbours for found in walk(other))]

    return [walk(item) for item in list(neighbours) if item in neighbours]
