"""The auditor must catch what it is there for, or every other test proves less than it seems to."""

import pytest
from harness import Space, application, wait_for
from harness.auditor import REPLACES, audit, charge
from harness.objects import APP_NAME, GATE, QUEUED, merged, with_condition
from harness.product import USER


def cpu(amount):
    return {"requests": {"cpu": str(amount)}}


def pod(name, cores=1, gated=False, **status):
    spec = {"containers": [{"name": "main", "resources": cpu(cores)}], "schedulingGates": [{"name": GATE}] * gated}
    metadata = {"name": name, "uid": name, "labels": {APP_NAME: "etl", QUEUED: "true"}}
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def workload(name, count, granted=None, reclaimable=0, active=True, finished=None, replaces=""):
    conditions = [{"type": kind, "status": "True"} for kind in ("QuotaReserved", "Admitted") if granted]
    status = {
        "conditions": conditions + [{"type": "Finished", "status": "True", "reason": finished}] * bool(finished),
        "admission": granted and {"podSetAssignments": [{"name": "executor", "count": granted}]},
        "reclaimablePods": [{"name": "executor", "count": reclaimable}],
    }
    metadata = {"name": name, "uid": name, "labels": {APP_NAME: "etl"}, "annotations": {REPLACES: replaces}}
    spec = {"active": active, "podSets": [{"name": "executor", "count": count, "template": pod("template")}]}
    return {"kind": "Workload", "metadata": metadata, "spec": spec, "status": status}


def causes(*states):
    changes = [(merged(obj, {"metadata": {"resourceVersion": str(n)}}), False) for n, obj in enumerate(states, 1)]
    return [excess.cause for excess in audit(reversed(changes))]


RUNNING = (workload("base", 2, granted=2), pod("a"), pod("b"))
REPLACED = workload("base", 2, granted=2, finished="WorkloadSliceReplaced")
HISTORIES = {
    "pods within the grant": (RUNNING, []),
    "a gated pod costs nothing": ((*RUNNING, pod("c", gated=True)), []),
    "an ended pod makes room": ((*RUNNING, pod("a", phase="Failed"), pod("c")), []),
    "released before admission": ((workload("base", 1), pod("a", gated=True), pod("a")), ["released"]),
    "past the gate": ((*RUNNING, pod("c")), ["created"]),
    "more than a partial grant": ((workload("base", 9, granted=1), pod("a"), pod("b")), ["created"]),
    "reclaimed from the spec count": ((workload("base", 9, granted=3, reclaimable=7), pod("a"), pod("b")), []),
    "reclaimed too early": ((*RUNNING, workload("base", 2, granted=2, reclaimable=1)), ["quota"]),
    "finished too early": ((*RUNNING, workload("base", 2, granted=2, finished="Succeeded")), ["quota"]),
    "deactivated": ((*RUNNING, workload("base", 2, granted=2, active=False)), ["quota"]),
    "grown without quota": ((*RUNNING, pod("a", cores=2)), ["resized"]),
    "a slice ends just before the next is admitted": (
        (*RUNNING, workload("next", 3, replaces="ns/base"), REPLACED, workload("next", 3, 3, replaces="ns/base")),
        [],
    ),
    "a slice ends with no replacement": ((*RUNNING, REPLACED), ["quota"]),
    "a slice and its replacement do not add up": (
        (*RUNNING, workload("next", 3, 3, replaces="ns/base"), pod("c"), pod("d")),
        ["created"],
    ),
}


@pytest.mark.parametrize("case", HISTORIES)
def test_verdict(case):
    states, expected = HISTORIES[case]
    assert causes(*states) == expected


@pytest.mark.parametrize(
    ("wished", "allocated", "in_force", "pending", "expected"),
    [(3, 1, 1, "Deferred", 3), (3, 1, 1, "Infeasible", 1), (1, 1, 2, None, 2), (1, 2, 1, None, 2)],
)
def test_a_pod_under_resize_is_charged_its_largest_size(wished, allocated, in_force, pending, expected):
    status = {"name": "main", "allocatedResources": {"cpu": allocated}, "resources": cpu(in_force)}
    conditions = [{"type": "PodResizePending", "reason": pending}] if pending else []
    assert charge(pod("a", wished, containerStatuses=[status], conditions=conditions)) == {"cpu": expected}


def test_a_gate_removed_before_admission_fails_the_test(cluster):
    space = Space(cluster)
    space.queue(cpu=1)
    job = space.submit(application("etl", 2))
    job.wait_pending()

    cluster.api.as_user(USER).patch(job.driver(), {"spec": {"schedulingGates": None}})

    with pytest.raises(AssertionError, match=r"etl is over quota by .*1 cpu.* \(released: etl-0-driver\)"):
        space.close()


def test_quota_given_back_under_running_pods_fails_the_test(cluster):
    space = Space(cluster)
    space.queue(cpu=3)
    job = space.submit(application("etl", 2)).wait_running(2)

    def finish(base):
        base["status"]["conditions"] = with_condition(base, "Finished", True, reason="Succeeded", message="planted")

    cluster.api.update(job.base(), finish, "status")
    wait_for(space.audit)

    with pytest.raises(AssertionError, match=r"etl is over quota by .*3 cpu.* \(quota: "):
        space.close()
