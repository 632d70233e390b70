"""Memory and writes while nothing happens."""

import time

from harness import application, elastic
from harness.by_hand import Hand
from harness.files import kueue_binary

from . import jobs
from .measure import cpu_seconds, mebibytes, settled_writes, without_leases, writes
from .report import compared, counts, table, verdict


def _restart_kueue_as_shipped(cluster):
    """The harness raises GOGC, which would count against Kueue's memory."""
    cluster.kueue.process.kill()
    cluster.kueue.process.start(
        [kueue_binary(), f"--config={cluster.directory / 'kueue.yaml'}"],
        {"GOGC": None, "KUBECONFIG": cluster.directory / "kueue.kubeconfig"},
    )
    cluster.kueue.wait_ready()


def _fill_a_queue(cluster):
    space, hand = jobs.roomy_space(cluster, cpu=4), Hand(cluster.api)
    job, driver = jobs.start(space, elastic("running"))
    for _ in range(3):
        hand.run(hand.create_executor(driver))
    hand.create_executors(driver, 3)
    job.wait_running(3, gated=3)
    waiting = space.submit(application("waiting", 1))
    hand.create_driver(waiting)
    waiting.wait_pending()


def run(bench):
    seconds = bench.size(15, 2)
    with bench.cluster() as cluster:
        _restart_kueue_as_shipped(cluster)
        _fill_a_queue(cluster)
        # Reasons for waiting are reported after a delay.
        time.sleep(6)
        settled_writes(cluster.api)
        processes = cluster.product.process, cluster.kueue.process
        before, cpu_before = writes(cluster.api), [cpu_seconds(process) for process in processes]
        samples = []
        for _ in range(seconds):
            time.sleep(1)
            samples.append([mebibytes(process) for process in processes])
        cpu = [[(cpu_seconds(p) - start) * 1000 / seconds] for p, start in zip(processes, cpu_before, strict=True)]
        written = writes(cluster.api) - before

    ours, theirs = zip(*samples, strict=True)
    others = without_leases(written)
    yield table(
        ("Idle", "spark-kueue", "Kueue", "Ratio", "Target"),
        [
            (*compared("Resident MiB", ours, theirs)[:-1], verdict("under 25 MiB", max(ours) < 25)),
            compared("CPU, ms a second", *cpu),
        ],
    )
    yield f"Writes by anyone in {seconds} s: {counts(written)}. {verdict('None but to Leases', not others)}."
