"""Adds up the steps of scripts/test, prints their times, names what failed, and prints the closing line."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcomes(step: Path) -> list[tuple[str, str]]:
    """The outcome and name of each test. A step that fails without naming a test counts as one."""
    found = []
    report = step / "junit.xml"
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        tags = {child.tag for child in case}
        skipped = "skipped" in tags or case.get("status") == "notrun"
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if skipped else "passed"
        found.append((outcome, f"{step.name}: {case.get('classname')}.{case.get('name')}"))
    status = int((step / "status").read_text())
    if status != 0 and all(outcome != "failed" for outcome, _ in found):
        found.append(("failed", f"{step.name}: exit status {status}"))
    if status == 0 and step.name == "lint":
        found.append(("passed", step.name))
    return found


def print_times(file: Path, total: int) -> None:
    """Steps can overlap, so the total may be less than their sum."""
    times: Counter[str] = Counter()
    for name, seconds in map(str.split, file.read_text().splitlines()):
        times[name] += int(seconds)
    for name, time in (*times.items(), ("in all", total)):
        print(f"{time // 60:3}:{time % 60:02}  {name}")


def main() -> int:
    folder = Path(sys.argv[1])
    print_times(folder / "times", int(sys.argv[2]))
    results = [result for step in sorted(folder.glob("*/")) for result in outcomes(step)]
    names = {kind: [name for outcome, name in results if outcome == kind] for kind in ("passed", "skipped", "failed")}
    for kind in ("skipped", "failed"):
        for name in names[kind]:
            print(f"{kind.upper()} {name}")
    print(f"{len(names['passed'])} passed, {len(names['failed'])} failed")
    return 0 if names["passed"] and not names["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
