"""Where a Workload's priority comes from, and what a change does."""

import pytest
from harness import application, stays, wait_equal
from harness.objects import PRIORITY_CLASS, dig, is_gated, name, uid
from harness.scenes import each_kind_of_job


def pod_class(ns, word, value, **fields):
    return name(ns.create({"kind": "PriorityClass", "metadata": {"name": ns.unique(word)}, "value": value, **fields}))


def in_class(class_name):
    return {"podTemplateSpec": {"spec": {"priorityClassName": class_name}}}


def priority(job):
    spec = job.wait_base()["spec"]
    return spec["priority"], dig(spec, "priorityClassRef", "kind")


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ("label driver executor default", (40, "WorkloadPriorityClass")),
        ("driver executor default", (20, "PriorityClass")),
        ("executor default", (30, "PriorityClass")),
        ("executor", (30, "PriorityClass")),
        ("default", (10, "PriorityClass")),
        ("nothing", (0, None)),
    ],
)
def test_priority_comes_from_the_first_source_in_kueues_order(ns, sources, expected):
    if "default" in sources:
        pod_class(ns, "default", 10, globalDefault=True)
    label = ns.priority_class("label", 40) if "label" in sources else None
    spec = {
        f"{role}Spec": in_class(pod_class(ns, role, value))
        for role, value in (("driver", 20), ("executor", 30))
        if role in sources
    }
    ns.queue()
    assert priority(ns.submit(application("etl", 1, priority=label, spec=spec))) == expected


@each_kind_of_job
def test_a_waiting_job_that_is_raised_overtakes_an_earlier_one(ns, make):
    queue = ns.queue(cpu=1)
    earlier = ns.submit(application("earlier", 2))
    earlier.wait_pending()
    later = ns.submit(make("later"))
    base = later.wait_pending()

    later.patch({"metadata": {"labels": {PRIORITY_CLASS: ns.priority_class("high", 100)}}})
    wait_equal(lambda: priority(later), (100, "WorkloadPriorityClass"))
    later.wait_event("UpdatedWorkload", "100")
    queue.set_quota(3)
    later.wait_running(2)
    assert uid(later.base()) == uid(base)
    assert is_gated(earlier.driver())


def test_a_waiting_job_follows_its_class_and_the_removal_of_its_label(ns):
    ns.queue(cpu=1)
    high = ns.priority_class("high", 100)
    job = ns.submit(application("etl", 2, priority=high))
    job.wait_pending()

    ns.api.patch(ns.api.get("WorkloadPriorityClass", high), {"value": 7})
    wait_equal(lambda: priority(job), (7, "WorkloadPriorityClass"))
    job.patch({"metadata": {"labels": {PRIORITY_CLASS: None}}})
    wait_equal(lambda: priority(job), (0, None))


def test_a_running_job_can_move_to_another_class(ns):
    ns.queue()
    job = ns.submit(application("etl", 1, priority=ns.priority_class("low", 1))).wait_running(1)
    driver = job.driver()
    job.patch({"metadata": {"labels": {PRIORITY_CLASS: ns.priority_class("high", 100)}}})
    wait_equal(lambda: priority(job), (100, "WorkloadPriorityClass"))
    assert uid(job.driver()) == uid(driver)


@each_kind_of_job
def test_a_missing_class_is_named_and_the_job_starts_once_it_exists(ns, make):
    ns.queue()
    job = ns.submit(make("etl", priority=ns.unique("late")))
    job.wait_event("CannotQueue", ns.unique("late"), "WorkloadPriorityClass")
    assert not job.workloads()

    ns.priority_class("late", 5)
    job.wait_running(2)
    assert priority(job) == (5, "WorkloadPriorityClass")


def test_a_missing_class_of_the_executors_is_named_before_the_driver_starts(ns):
    ns.queue()
    job = ns.submit(application("etl", 1, spec={"executorSpec": in_class(ns.unique("late"))}))
    job.wait_event("CannotQueue", ns.unique("late"), "PriorityClass")
    stays(lambda: is_gated(job.driver()), 0.5)

    pod_class(ns, "late", 5)
    job.wait_running(1)


def test_a_job_with_no_priority_label_gets_the_class_named_default(ns):
    ns.queue()
    ns.create({"kind": "WorkloadPriorityClass", "metadata": {"name": "default"}, "value": 7})
    job = ns.submit(application("etl", 1))
    wait_equal(lambda: job.wait_base()["spec"]["priority"], 7)
    assert job.base()["spec"]["priorityClassRef"]["name"] == "default"
