"""A new job in a queue that elastic executors fill."""

import time
from statistics import median

from harness import application, elastic
from harness.by_hand import Hand
from harness.objects import name

from . import jobs
from .release import releases
from .report import spread, verdict

CPUS = 24


def _arrive(space, hand, filler, driver, number):
    """Seconds from its submission to its driver's release. The executors have no node, so they go at once."""
    hand.create_executors(driver, CPUS - 1 - len(filler.executors()))
    filler.wait_held(CPUS)
    time.sleep(1.5)  # Lets the writes that follow end.
    with releases(space, "driver") as released:
        start = time.perf_counter()
        job = space.submit(application(f"new-{number}", 2, spec=jobs.furnished()))
        pod = hand.create_driver(job)
        assert name(pod) in released, "the watch ended early"
        seconds = time.perf_counter() - start
    assert len(filler.executors()) == CPUS - 4, "it did not cost exactly the three executors that it needs"
    hand.remove(pod)
    job.wait_held(0)
    return seconds


def run(bench):
    with bench.cluster() as cluster:
        space, hand = jobs.roomy_space(cluster, cpu=CPUS, preempt=True), Hand(cluster.api)
        filler, driver = jobs.start(space, elastic("filler", spec=jobs.furnished()))
        times = [_arrive(space, hand, filler, driver, number) for number in range(bench.size(11, 2))]
    yield f"From submission to release: {spread(times)} s. {verdict('Under 1 s', median(times) < 1)}."
