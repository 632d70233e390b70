"""The simulation's replay, and its plot."""

import csv
import subprocess
import sys
from collections import defaultdict

from harness.files import ROOT

from .plot import draw

PROGRAM = ROOT / "build/tests/simulation/replay"


def _output(*arguments):
    return subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def parse_series(text):
    """For each route, its points: seconds, CPUs held and CPUs used."""
    series = defaultdict(list)
    for route, *point in filter(None, csv.reader(text.splitlines())):
        if route != "route":
            series[route].append(tuple(map(float, point)))
    return series


def run(_bench):
    subprocess.run([ROOT / "scripts/build", "replay"], check=True, stdout=sys.stderr)
    yield _output().strip()
    yield _output("--sharing").strip()
    (ROOT / "docs/quota-held.svg").write_text(draw(parse_series(_output("--series"))))
