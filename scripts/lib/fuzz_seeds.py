"""Writes first inputs for the fuzz targets, from the project's vectors and examples, into a folder."""

import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]


def values(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every text in a document, with its key."""
    if isinstance(node, dict):
        for child_key, child in node.items():
            yield from values(child, child_key)
    elif isinstance(node, list):
        for child in node:
            yield from values(child, key)
    elif isinstance(node, str):
        yield key, node


def from_object(obj: dict[str, Any]) -> Iterator[tuple[str, str]]:
    request = {"uid": "1", "kind": {"kind": obj.get("kind")}, "namespace": "team", "operation": "CREATE", "object": obj}
    watched = {**obj, "metadata": {**obj.get("metadata", {}), "uid": "1", "resourceVersion": "1"}}
    yield "plan", json.dumps(obj)
    yield "explain_input", json.dumps(obj)
    yield "review", json.dumps({"apiVersion": "admission.k8s.io/v1", "request": request})
    yield "watch_line", json.dumps({"type": "ADDED", "object": watched}) + "\n"


def seeds() -> Iterator[tuple[str, str]]:
    """Pairs of a target and an input."""
    for file in (ROOT / "manifests/examples").glob("*.yaml"):
        yield "explain_input", file.read_text()
        for obj in filter(None, yaml.safe_load_all(file.read_text())):
            yield from from_object(obj)
    for file in (ROOT / "tests/vectors").glob("*.jsonl"):
        for vector in map(json.loads, file.read_text().splitlines()):
            if "application" in vector:
                yield from from_object(vector["application"])
            for key, value in values(vector):
                if key in ("cpu", "memory"):
                    yield "quantity", value
                elif key.startswith("spark."):
                    yield "spark_size", value


def main() -> None:
    for target, text in set(seeds()):
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(text.encode()).hexdigest()).write_text(text)


if __name__ == "__main__":
    main()
