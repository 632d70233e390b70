"""The promises under every kind of fault. `scripts/test faults --kills 200` makes the run long."""

import contextlib

from harness import elastic, wait_for
from harness.auditor import audit
from harness.faults import FaultRun
from harness.faults.verdict import lost_drivers, without_slipped_pods
from harness.objects import is_released, name
from harness.resizing import resize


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


def test_the_verdict_excuses_what_slipped_and_blames_the_rest(ns, hand, product):
    ns.queue()
    job = ns.submit(elastic("etl"))
    ns.allow_overdraft(job, reported_as=None)
    driver = hand.create_driver(job)
    wait_for(lambda: is_released(job.driver()))
    driver = hand.run(driver)
    with product.stopped():
        assert resize(ns.api, driver, cpu=3) is None
        hand.create_executors(driver, 2)
        changes = ns.cluster.history.changes(ns.name)
    assert {excess.cause for excess in audit(changes)} == {"resized", "created"}
    assert not audit(without_slipped_pods(changes))
    # Without its Workload, the release of the driver is our own doing.
    pods = [change for change in changes if change[0]["kind"] == "Pod"]
    assert [excess.cause for excess in audit(without_slipped_pods(pods))] == ["released"]

    assert not lost_drivers(changes, disturbed=set())
    changes.append((driver, True))
    assert lost_drivers(changes, disturbed=set()) == [name(driver)]
    assert not lost_drivers(changes, disturbed={job.uid})
