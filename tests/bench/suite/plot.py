"""Quota held against quota used, a panel for each route, in colours that suit light and dark pages."""

import itertools
import math
from html import escape

WIDTH, LEFT, RIGHT = 760, 40, 740
TOP, PANEL, PLOT = 20, 150, 100
# Of a longer run only the start is drawn, or a burst would be thinner than a pixel.
SHOWN_SECONDS = 3 * 3600
INK, HELD, USED = "#79828c", "#e08a1e", "#3584e4"


def _ticks(most, count):
    """Round numbers from 0, the last of them at least `most`."""
    magnitude = 10 ** math.floor(math.log10(max(most / count, 1)))
    step = next(step for step in (magnitude * factor for factor in (1, 2, 5, 10)) if step * count >= most)
    return range(0, math.ceil(most / step) * step + 1, step)


def _text(x, y, words, anchor="start", weight="normal"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def _area(points, column, colour, x, y):
    """Steps: a value holds until the next point."""
    steps = "".join(
        f"H{x(now[0]):.1f}V{y(now[column]):.1f}"
        for before, now in itertools.pairwise([(0, 0, 0), *points])
        if now[column] != before[column]
    )
    return f'<path d="M{x(0):.1f} {y(0):.1f}{steps}H{x(points[-1][0]):.1f}V{y(0):.1f}Z" fill="{colour}"/>'


def _panel(route, points, bottom, minutes, cpus):
    def x(seconds):
        return LEFT + (RIGHT - LEFT) * seconds / 60 / minutes[-1]

    def y(amount):
        return bottom - PLOT * amount / cpus[-1]

    held, used = (sum(a[column] * (b[0] - a[0]) for a, b in itertools.pairwise(points)) for column in (1, 2))
    yield _text(
        LEFT,
        bottom - PLOT - 8,
        f"{route}: holds {held / used:.2f} times what it uses, over the whole run",
        weight="bold",
    )
    for tick in cpus:
        yield f'<path d="M{LEFT} {y(tick):.1f}H{RIGHT}" stroke="{INK}" stroke-width="0.4"/>'
        yield _text(LEFT - 6, y(tick) + 4, str(tick), "end")
    shown = [point for point in points if point[0] <= SHOWN_SECONDS]
    yield _area(shown, 1, HELD, x, y)
    yield _area(shown, 2, USED, x, y)
    yield from (_text(x(tick * 60), bottom + 16, str(tick), "middle") for tick in minutes)


def draw(series):
    """`series` maps each route to its points: seconds, CPUs held and CPUs used."""
    everything = [point for points in series.values() for point in points if point[0] <= SHOWN_SECONDS]
    minutes = _ticks(max(point[0] for point in everything) / 60, 12)
    cpus = _ticks(max(max(point[1:]) for point in everything), 4)
    height = TOP + PANEL * len(series) + 16
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}" role="img">',
        "<title>CPUs of quota held and used over time, by route</title>",
    ]
    for left, colour, words in ((RIGHT - 270, USED, "CPUs used"), (RIGHT - 160, HELD, "CPUs held, not used")):
        parts += [f'<rect x="{left}" y="6" width="12" height="12" fill="{colour}"/>', _text(left + 17, 17, words)]
    for index, (route, points) in enumerate(series.items()):
        parts += _panel(route, points, TOP + PANEL * index + PLOT + 24, minutes, cpus)
    return "\n".join([*parts, _text((LEFT + RIGHT) / 2, height - 6, "minutes", "middle"), "</svg>\n"])
