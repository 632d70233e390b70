"""The commands behind scripts/cluster."""

import os
import signal
import sys
from pathlib import Path

from .cluster import Cluster
from .files import ROOT, kueue_binary
from .process import kill_all

DIRECTORY = Path(os.environ.get("SPARK_KUEUE_CLUSTER_DIR") or ROOT / "build/cluster").resolve()
READY = "the stand-ins are running"


def up(bare):
    kueue_binary()
    print("==> Starting etcd, kube-apiserver, Kueue and spark-kueue on loopback", file=sys.stderr)
    cluster = Cluster.create(DIRECTORY, detached=True, controllers=not bare)
    if not bare:
        process = cluster.process("stand-ins")
        try:
            process.start(
                [sys.executable, "-m", "harness", "stand-ins"],
                {"PYTHONPATH": ROOT / "tests/cluster", "SPARK_KUEUE_CLUSTER_DIR": DIRECTORY},
            )
            process.wait_until(lambda: READY in process.log())
        except BaseException:
            cluster.stop()
            raise
        print("==> The Spark operator, Spark drivers and the kubelet are stand-ins", file=sys.stderr)
    print(f"export KUBECONFIG={cluster.kubeconfig}")


def crash():
    if not (DIRECTORY / "kube-apiserver.pid").exists():
        sys.exit("error: no cluster is up; start one with scripts/cluster up")
    Cluster(DIRECTORY, detached=True).product.crash()


def run_stand_ins():
    Cluster(DIRECTORY).watch(audit=False)
    print(READY, flush=True)
    signal.pause()


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    match sys.argv[1:]:
        case ["up"] | ["up", "--bare"] as words:
            up(bare="--bare" in words)
        case ["crash"]:
            crash()
        case ["down"]:
            kill_all(DIRECTORY)
        case ["stand-ins"]:
            run_stand_ins()
        case _:
            sys.exit("usage: scripts/cluster up [--bare] | crash | down")


try:
    main()
except (AssertionError, RuntimeError) as error:
    sys.exit(f"error: {error}")
