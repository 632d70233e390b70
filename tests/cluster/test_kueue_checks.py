"""Admission checks, with the test as their controller, and Kueue's own ProvisioningRequest check."""

import pytest
from harness import application, crds, elastic, stays, wait_equal, wait_for
from harness.api import path
from harness.objects import annotations, condition, is_gated, is_true, labels, name, uid, with_condition
from harness.scenes import JOBS, Check, each_kind_of_job, evictions, selector, set_active, wait_evicted, wait_stopped

GATED_BY = "kueue.x-k8s.io/admission-gated-by"
AUTOSCALING = "autoscaling.x-k8s.io"


@pytest.fixture
def check(ns):
    return Check(ns)


@each_kind_of_job
def test_nothing_starts_on_a_reservation_alone_and_then_every_pod_gets_the_updates(ns, check, make):
    ns.queue(**check.required)
    job = ns.submit(make("etl"))
    check.wait_asked(job)
    job.wait_event("UpdatedAdmissionCheck", check.name)
    stays(lambda: all(map(is_gated, job.pods())), 0.5)

    toleration = {"key": "booked", "operator": "Exists", "effect": "NoSchedule"}
    updates = {"labels": {"ticket": "7"}, "annotations": {"note": "booked"}, "nodeSelector": {"booking": "7"}}
    check.approve_until_running(job, 2, tolerations=[toleration], **updates)
    for pod in job.pods():
        assert (labels(pod)["ticket"], annotations(pod)["note"], selector(pod)) == ("7", "booked", {"booking": "7"})
        assert toleration in pod["spec"]["tolerations"]


def test_an_increment_waits_for_its_own_check_and_its_pods_get_its_own_updates(ns, check):
    ns.queue(**check.required)
    job = ns.submit(elastic("etl", executors=2))
    check.answer(check.wait_asked(job), "Ready", nodeSelector={"booking": "first"})
    increment = check.wait_asked(job)
    job.wait_event("ExecutorsWaiting", "admission check")
    job.wait_running(1, gated=1)

    check.answer(increment, "Ready", nodeSelector={"booking": "second"})
    job.wait_running(2)
    assert sorted(selector(pod)["booking"] for pod in job.executors()) == ["first", "second"]


def test_an_update_that_contradicts_the_executors_ends_the_workload_before_the_driver_starts(ns, check):
    queue = ns.queue(**check.required)
    job = ns.submit(application("etl", 2, conf={"spark.kubernetes.executor.node.selector.zone": "east"}))
    base = check.wait_asked(job)
    check.answer(base, "Ready", nodeSelector={"zone": "west"})
    job.wait_event("FailedToStart", "executor", "zone", "east", "west")
    wait_equal(lambda: condition(ns.api.refresh(base), "Finished").get("reason"), "FailedToStart")
    queue.wait_usage(0)
    assert is_gated(job.driver())


@each_kind_of_job
def test_retry_before_the_start_keeps_the_driver_and_the_workload(ns, check, make):
    ns.queue(**check.required)
    job = ns.submit(make("etl"))
    base, driver = check.wait_asked(job), job.driver()
    check.answer(base, "Retry")
    wait_evicted(ns, job, "AdmissionCheck")

    check.approve_until_running(job, 2)
    assert (uid(job.base()), uid(job.driver())) == (uid(base), uid(driver))


@each_kind_of_job
def test_retry_of_a_running_job_stops_it_and_asks_again(ns, check, make):
    ns.queue(**check.required)
    job = check.approve_until_running(ns.submit(make("etl")), 2)
    old_pods = set(map(uid, job.pods()))
    check.answer(job.base(), "Retry")
    job.wait_event("Stopped", "AdmissionCheck")
    wait_for(lambda: old_pods.isdisjoint(map(uid, job.pods())))
    check.approve_until_running(job, 2)


@each_kind_of_job
def test_a_rejected_job_waits_without_quota_until_it_is_reactivated(ns, check, make):
    queue = ns.queue(**check.required)
    job = ns.submit(make("etl"))
    base = check.wait_asked(job)
    check.answer(base, "Rejected", "no such machines")
    job.wait_event("Waiting", "deactivated", check.name)
    wait_for(lambda: not is_true(job.base(), "QuotaReserved"))
    queue.wait_usage(0)
    assert is_gated(job.driver())

    set_active(job, base, True)
    check.approve_until_running(job, 2)


def test_rejection_of_a_running_job_stops_it(ns, check):
    ns.queue(**check.required)
    job = check.approve_until_running(ns.submit(JOBS["elastic"]("etl")), 2)
    ns.allow_overdraft(job, reported_as="Stopped")
    check.answer(job.base(), "Rejected", "booking withdrawn")
    wait_stopped(job)
    job.wait_event("Waiting", "deactivated")


@pytest.mark.parametrize("answer", ["Retry", "Rejected"])
def test_an_increment_that_is_turned_down_leaves_the_base_running_and_is_asked_for_again(ns, check, answer):
    ns.queue(**check.required)
    job = ns.submit(elastic("etl", executors=2))
    check.answer(check.wait_asked(job), "Ready")
    first = check.wait_asked(job)
    check.answer(first, answer)
    wait_for(lambda: not ns.api.refresh(first), "the increment to go")

    check.answer(check.wait_asked(job), "Ready")
    job.wait_running(2)
    assert name(job.base()) not in evictions(ns, job)


def test_the_admission_gate_annotation_follows_the_job(ns):
    ns.queue(cpu=1)
    job = ns.submit(application("etl", 1, annotations={GATED_BY: "example.com/a,example.com/b"}))
    assert annotations(job.wait_base())[GATED_BY] == "example.com/a,example.com/b"
    job.wait_event("Waiting", "example.com/a")
    for rest in ("example.com/b", None):
        job.patch({"metadata": {"annotations": {GATED_BY: rest}}})
        wait_equal(lambda: annotations(job.base()).get(GATED_BY), rest)


def provisioning_check(ns, kueue):
    """Kueue starts its ProvisioningRequest controller only if it finds the autoscaler's CRD."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": AUTOSCALING,
        "scope": "Namespaced",
        "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": f"provisioningrequests.{AUTOSCALING}"}
    crds.install(ns.api, [{"kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}])
    kueue.restart()

    metadata = {"name": ns.unique("provisioning")}
    ns.create({"kind": "ProvisioningRequestConfig", "metadata": metadata, "spec": {"provisioningClassName": "fast"}})
    parameters = {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", **metadata}
    spec = {"controllerName": "kueue.x-k8s.io/provisioning-request", "parameters": parameters}
    ns.create({"kind": "AdmissionCheck", "metadata": metadata, "spec": spec})
    return {"admissionChecksStrategy": {"admissionChecks": [metadata]}}


def test_each_workload_gets_a_provisioning_request_and_its_pods_consume_it(ns, kueue):
    def provision_next():
        url = path("ProvisioningRequest", ns.name, api_version=f"{AUTOSCALING}/v1")
        request = wait_for(
            lambda: next((r for r in ns.api.call("GET", url)["items"] if not condition(r, "Provisioned")), None)
        )
        assert request["spec"]["parameters"] == {"maxRunDurationSeconds": "600"}
        conditions = with_condition(request, "Provisioned", True, reason="Provisioned", message="Nodes are there")
        ns.api.patch(request, {"status": {"conditions": conditions}})
        return name(request)

    ns.queue(**provisioning_check(ns, kueue))
    job = ns.submit(elastic("etl", executors=2, annotations={"provreq.kueue.x-k8s.io/maxRunDurationSeconds": "600"}))
    of_base, of_increment = provision_next(), provision_next()
    job.wait_running(2)

    consumed = [annotations(pod)[f"{AUTOSCALING}/consume-provisioning-request"] for pod in job.pods()]
    assert sorted(consumed) == sorted([of_base, of_base, of_increment])
    assert {annotations(pod)[f"{AUTOSCALING}/provisioning-class-name"] for pod in job.pods()} == {"fast"}
