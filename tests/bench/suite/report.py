"""Figures with their spread, in Markdown."""

import math
from statistics import median


def number(value):
    """At least three significant digits, without an exponent."""
    if value == 0:
        return "0"
    return f"{value:,.{min(3, max(0, 2 - math.floor(math.log10(abs(value)))))}f}"


def spread(values):
    """The median, then the least and the greatest."""
    least, most = number(min(values)), number(max(values))
    return least if least == most else f"{number(median(values))} ({least} to {most})"


def ratios(ours, theirs):
    """Round by round, so that a slow spell of the machine weighs on both sides."""
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def compared(title, ours, theirs, at_least=None, at_most=None):
    """A row of both sides, their ratio, and the target for the ratio's median."""
    ratio, target = ratios(ours, theirs), ""
    if at_least:
        target = verdict(f"at least {at_least}", median(ratio) >= at_least)
    if at_most:
        target = verdict(f"at most {at_most}", median(ratio) <= at_most)
    return title, spread(ours), spread(theirs), spread(ratio), target


def table(head, rows):
    first, *rest = (f"| {' | '.join(map(str, row))} |" for row in (head, *rows))
    return "\n".join([first, "|" + "---|" * len(head), *rest])


def counts(counter, per=1):
    return ", ".join(f"{key} {count / per:.3g}" for key, count in counter.most_common()) or "none"
