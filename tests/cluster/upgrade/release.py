"""Installing the earlier release that scripts/build-release builds."""

import subprocess
from pathlib import Path

from harness import crds
from harness.files import ROOT, read_yaml


def install_release(cluster, *commit):
    """Starts its binary, under its own install.yaml, in a cluster that has no spark-kueue yet."""
    built = subprocess.run([ROOT / "scripts/build-release", *commit], check=True, stdout=subprocess.PIPE, text=True)
    folder = Path(built.stdout.strip())
    cluster.product.binary = folder / "build/spark-kueue"
    cluster.product.install(read_yaml(folder / "manifests/install.yaml"))
    with crds.changing(cluster.api, ["SparkApplication"]):
        cluster.product.resume()
