"""Records what a release stores: python -m upgrade.record FOLDER [COMMIT]"""

import json
import sys
import tempfile
from pathlib import Path

from harness import Cluster, Space, wait_for
from harness.objects import timestamp
from harness.product import SETTINGS

from .population import Population
from .release import install_release

KINDS = ("ResourceFlavor", "ClusterQueue", "LocalQueue", "SparkApplication", "SparkCluster", "Workload", "Pod")


def at_rest(ns):
    """The lists are not taken at one instant, so they count only when two rounds agree."""

    def read():
        return [ns.api.refresh(SETTINGS), *(obj for kind in KINDS for obj in ns.list(kind))]

    return wait_for(lambda: (objects := read()) == read() and objects, "the objects to stop changing")


def record(folder, *commit):
    with tempfile.TemporaryDirectory() as directory, Cluster.create(Path(directory), product=False).watch() as cluster:
        install_release(cluster, *commit)
        ns = Space(cluster, prefix="team")
        Population(ns)
        objects = at_rest(ns)
        now = timestamp()
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "objects.jsonl").write_text("".join(json.dumps(obj, separators=(",", ":")) + "\n" for obj in objects))
    (folder / "time.txt").write_text(now + "\n")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    record(Path(sys.argv[1]), *sys.argv[2:])
