"""The promises under every kind of fault. `scripts/test faults --kills 200` makes the run long."""

import contextlib

from harness import elastic
from harness.faults import FaultRun
from harness.faults.verdict import lost_drivers
from harness.objects import name


def test_the_promises_hold_under_faults(private_cluster, pytestconfig):
    cluster = private_cluster()
    run = FaultRun(cluster, pytestconfig.getoption("seed"))
    try:
        run.run(max(2, pytestconfig.getoption("kills")))
    except AssertionError:
        print(f"The logs are in {cluster.directory}")
        with contextlib.suppress(Exception):
            print(run.ns.describe())
        raise
    finally:
        for what, figure in run.figures.items():
            print(f"{what}: {figure}")


def test_the_verdict_blames_a_driver_that_stops_unasked(ns, hand):
    ns.queue()
    job = ns.submit(elastic("etl"))
    driver = hand.run(hand.create_driver(job))
    changes = ns.cluster.history.changes(ns.name)
    assert not lost_drivers(changes, disturbed=set())
    changes.append((driver, True))
    assert lost_drivers(changes, disturbed=set()) == [name(driver)]
    assert not lost_drivers(changes, disturbed={job.uid})
