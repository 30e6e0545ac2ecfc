"""The geometry of the pages' SVG charts. Each function returns the values for the macro of its name in `charts.html`.

Lengths are in SVG units, and y grows downwards.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fifg_stream.output.wording import items_text

Links = Mapping[tuple[str, str], Mapping[str, Any]]  # for each pair of products, a row with its `count` and `lift`

_RADIUS = 170
_LONGEST_LABEL = 32  # characters; a longer label is cut short
_LONGEST_LABEL_WIDTH = 235
_COLOURS = 8  # the classes c0 to c7 in page.css

# The edges of the area in which a line chart's lines are drawn. Labels go to the left of it and below it.
_LEFT = 48
_TOP = 10
_BOTTOM = 110
_LEGEND_WIDTH = 30
_MOST_POINTS = 2000


def circle_chart(links: Links, names: Mapping[str, str]) -> dict[str, Any]:
    """Lay out products as dots round a circle, with a curve for each link. `names` has product names by label.

    Products that links connect are side by side and of one colour.
    """
    groups = _connected_groups(links)
    slots = [item for group in groups for item in (*group, None)]  # None leaves a gap after each group
    angles = {item: math.tau * (slot + 0.5) / len(slots) - math.pi / 2 for slot, item in enumerate(slots)}
    colours = {item: number % _COLOURS for number, group in enumerate(groups) for item in group}
    labels = {item: names.get(item, item) for item in colours}
    most_baskets = max(row["count"] for row in links.values())
    curves = [
        {
            "products": items_text([first, second], names),
            "baskets": row["count"],
            "lift": row["lift"],
            "path": _curve_path(angles[first], angles[second]),
            "width": 1 + 7 * row["count"] / most_baskets,
            "colour": colours[first],
        }
        for (first, second), row in links.items()
    ]
    dots = [
        {"item": item, "label": labels[item], "degrees": math.degrees(angles[item]), "colour": colour}
        for item, colour in colours.items()
    ]
    label_length = min(max(map(len, labels.values())), _LONGEST_LABEL)
    return {
        "curves": curves,
        "dots": dots,
        "radius": _RADIUS,
        "longest_label": _LONGEST_LABEL,
        "half_width": _RADIUS + 30 + _LONGEST_LABEL_WIDTH * label_length // _LONGEST_LABEL,
    }


def line_chart(
    series: Mapping[str, Sequence[float | None]],
    x_labels: tuple[str, str],
    y_text: Callable[[float], str],
    width: int = 300,
) -> dict[str, Any]:
    """Lay out a line for each named series, on a scale from 0 to the highest value.

    A series with a blank name is left out of the legend. A line passes over values that are None, and a long one is
    thinned. `x_labels` go under the two ends, and `y_text` writes the highest value.
    """
    highest = max((y for values in series.values() for y in values if y is not None), default=0) or 1
    has_legend = any(series)
    right = width - (_LEGEND_WIDTH if has_legend else 4)
    return {
        "lines": {name: _polyline_points(values, highest, right) for name, values in series.items()},
        "x_labels": x_labels,
        "y_label": y_text(highest),
        "width": width,
        "left": _LEFT,
        "right": right,
        "top": _TOP,
        "bottom": _BOTTOM,
    }


def _connected_groups(links: Links) -> list[list[str]]:
    """Return the groups of products that links connect, each in the order of a depth-first walk."""
    unvisited = defaultdict[str, list[str]](list)  # each product's neighbours, until the walk reaches the product
    for first, second in links:
        unvisited[first].append(second)
        unvisited[second].append(first)

    def walk(item: str) -> list[str]:
        group = [item]
        for neighbour in unvisited.pop(item):
            if neighbour in unvisited:
                group += walk(neighbour)
        return group

    return [walk(item) for item in list(unvisited) if item in unvisited]


def _curve_path(start: float, end: float) -> str:
    """Return the SVG path between two angles on the circle. It bends nearer the centre the further apart they are."""
    apart = abs(math.remainder(start - end, math.tau)) / math.pi  # from 0 for the same place to 1 for opposite ones
    inner = _RADIUS * max(0.7 - 1.5 * apart, 0.1)
    return f"M{_point(start, _RADIUS)}C{_point(start, inner)} {_point(end, inner)} {_point(end, _RADIUS)}"


def _point(angle: float, radius: float) -> str:
    return f"{radius * math.cos(angle):.1f} {radius * math.sin(angle):.1f}"


def _polyline_points(values: Sequence[float | None], highest: float, right: int) -> str:
    """Return the `points` attribute of the line for one series."""
    steps = max(len(values) - 1, 1)
    points = [
        (_LEFT + x / steps * (right - _LEFT), _BOTTOM - y / highest * (_BOTTOM - _TOP))
        for x, y in enumerate(values)
        if y is not None
    ]
    if len(points) == 1:
        points *= 2  # a browser draws nothing for one point, and a dot for two in the same place
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points[:: len(points) // _MOST_POINTS + 1])
