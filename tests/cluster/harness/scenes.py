"""Situations that several tests of Kueue's features set up or look for."""

from functools import partial

import pytest

from .objects import condition, dig, is_true, job_of, name, timestamp, uid, with_condition
from .specs import application, elastic, spark_cluster
from .waiting import wait_for

# Jobs of three CPUs: a head and two members. The elastic one holds its second executor in an increment.
JOBS = {
    "fixed": partial(application, instances=2),
    "elastic": partial(elastic, minimum=1, maximum=20, executors=2),
    "cluster": partial(spark_cluster, workers=2),
}
each_kind_of_job = pytest.mark.parametrize("make", JOBS.values(), ids=JOBS)


def selector(pod):
    return pod["spec"].get("nodeSelector", {})


def set_active(job, workload, active):
    job.api.patch(workload, {"spec": {"active": active}})


def past_workloads(ns, job):
    """Every state that the job's Workloads went through, in order."""
    return [workload for workload in ns.history("Workload") if job_of(workload) == (job.kind, job.name)]


def evictions(ns, job):
    """The reason for each of the job's Workloads that was ever evicted, by name."""
    return {name(w): condition(w, "Evicted")["reason"] for w in past_workloads(ns, job) if is_true(w, "Evicted")}


def wait_evicted(ns, job, reason):
    wait_for(lambda: reason in evictions(ns, job).values(), f"{job.name} to be evicted for {reason}")


def wait_stopped(job):
    """Until no pod is past the gate and no quota is held."""
    wait_for(
        lambda: all(pod["spec"].get("schedulingGates") for pod in job.pods()) and not job.held(),
        f"{job.name} to stop",
    )


def wait_new_driver(job, old):
    return wait_for(lambda: (new := job.driver()) and uid(new) != uid(old) and new, f"a new driver of {job.name}")


def preemptor(ns, cpu, job_name="urgent", **options):
    """Submits an application of this many CPUs, which outranks jobs without a class."""
    return ns.submit(application(job_name, cpu - 1, priority=ns.priority_class(job_name, 100), **options))


class Check:
    """An AdmissionCheck whose controller is the test. Pass `**check.required` to `ns.queue`."""

    def __init__(self, ns):
        self._api = ns.api
        self.name = ns.unique("check")
        spec = {"controllerName": "example.com/test"}
        created = ns.create({"kind": "AdmissionCheck", "metadata": {"name": self.name}, "spec": spec})
        conditions = with_condition(created, "Active", True, reason="Active", message="Run by the test")
        self._api.patch(created, {"status": {"conditions": conditions}}, "status")
        self.required = {"admissionChecksStrategy": {"admissionChecks": [{"name": self.name}]}}

    def wait_asked(self, job):
        """Returns a Workload of the job that has quota and waits for this check."""

        def waits(workload):
            states = [check["state"] for check in dig(workload, "status", "admissionChecks", default=[])]
            leaving = is_true(workload, "Evicted") or is_true(workload, "Finished")
            return is_true(workload, "QuotaReserved") and states == ["Pending"] and not leaving

        return wait_for(lambda: next(filter(waits, job.workloads()), None), f"{job.name} to wait for its check")

    def answer(self, workload, state, message="", **updates):
        """`updates` are the podSetUpdates of every pod set."""

        def change(current):
            (check,) = current["status"]["admissionChecks"]
            check.update(state=state, message=message, lastTransitionTime=timestamp())
            if updates:
                check["podSetUpdates"] = [{"name": each["name"], **updates} for each in current["spec"]["podSets"]]

        self._api.update(workload, change, "status")

    def approve_until_running(self, job, executors, **updates):
        """Approves the base, and the one increment that an elastic job of `JOBS` asks for."""
        base = self.wait_asked(job)
        self.answer(base, "Ready", **updates)
        if base["spec"]["podSets"][1]["count"] < executors:
            self.answer(self.wait_asked(job), "Ready", **updates)
        return job.wait_running(executors)
