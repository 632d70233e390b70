"""Borrowing, reclaim and fair sharing between ClusterQueues."""

import pytest
from harness import application, elastic, stays
from harness.objects import is_gated, name, uid
from harness.scenes import each_kind_of_job, evictions, wait_evicted, wait_stopped


def cohort(ns, ours, theirs, reclaim="LowerPriority"):
    """The queues "batch" and "other", with these many CPUs of their own."""
    shared = {"cohortName": ns.unique("cohort"), "preemption": {"reclaimWithinCohort": reclaim}}
    return ns.queue("batch", cpu=ours, **shared), ns.queue("other", cpu=theirs, **shared)


def test_a_lender_takes_back_borrowed_executors_and_leaves_the_driver(ns):
    ns.settings(incrementSize=2)
    batch, other = cohort(ns, 2, 4)
    borrower = ns.submit(elastic("borrower", executors=7)).wait_running(5, gated=2)
    driver = borrower.driver()
    batch.wait_usage(6)

    lender = ns.submit(application("lender", 3, queue="other")).wait_running(3)
    borrower.wait_running(1)
    borrower.wait_event("ExecutorsEvicted", "to reclaim borrowed quota, by job lender")
    other.wait_usage(4)
    assert uid(borrower.driver()) == uid(driver)

    lender.finish()
    borrower.wait_running(5)


def test_growth_stops_at_the_borrowing_limit(ns):
    batch, _ = cohort(ns, 2, 10)
    limit = [{"op": "add", "path": "/spec/resourceGroups/0/flavors/0/resources/0/borrowingLimit", "value": "2"}]
    ns.api.patch(batch.cluster_queue, limit)
    job = ns.submit(elastic("etl", executors=6)).wait_running(3, gated=3)
    job.wait_event("ExecutorsWaiting")
    batch.wait_usage(4)


@each_kind_of_job
def test_a_job_that_borrowed_its_base_is_reclaimed_whole(ns, make):
    cohort(ns, 0, 3, reclaim="Any")
    borrower = ns.submit(make("borrower")).wait_running(2)
    lender = ns.submit(application("lender", 2, queue="other")).wait_running(2)
    wait_evicted(ns, borrower, "Preempted")
    wait_stopped(borrower)
    lender.finish()
    borrower.wait_running(2)


@pytest.mark.parametrize("reclaim", ["Any", "LowerPriority"])
def test_only_under_any_does_growth_get_its_quota_back_from_a_borrowing_job(ns, reclaim):
    cohort(ns, 5, 0, reclaim)
    growing = ns.submit(elastic("growing")).wait_running(1)
    borrower = ns.submit(application("borrower", 2, queue="other")).wait_running(2)
    assert growing.warnings == []

    growing.want(4)
    if reclaim == "Any":
        wait_evicted(ns, borrower, "Preempted")
        growing.wait_running(4)
    else:
        growing.wait_event("ExecutorsWaiting")
        stays(lambda: not evictions(ns, borrower), 1)


def test_fair_sharing_takes_executors_from_the_queue_that_borrows_more(ns, kueue):
    kueue.restart(fairSharing={"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]})
    ns.settings(incrementSize=2)
    batch, other = cohort(ns, 0, 0)
    ns.queue("lender", cpu=8, cohortName=ns.unique("cohort"))
    greedy = ns.submit(elastic("greedy", executors=7)).wait_running(7)

    ns.submit(application("modest", 3, queue="other")).wait_running(3)
    greedy.wait_running(3)
    batch.wait_usage(4)
    other.wait_usage(4)
    assert name(greedy.base()) not in evictions(ns, greedy)

    more = ns.submit(application("more", 3, queue="other"))
    more.wait_pending()
    stays(lambda: is_gated(more.driver()) and len(greedy.running()) == 3, 1)
