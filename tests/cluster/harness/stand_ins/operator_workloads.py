"""The Workloads that operator 1.1 makes with its own Kueue support on."""

import hashlib
import json
import time

from ..objects import (
    NAME_LABELS,
    OPERATOR_HASH,
    PRIORITY_CLASS,
    QUEUE,
    READY_EXECUTORS,
    RESERVE_MAX,
    age,
    annotations,
    dig,
    is_deleting,
    is_true,
    labels,
    merged,
    name,
    namespace,
    owned_by,
    owner_reference,
    role,
    uid,
    with_condition,
)
from .spark_pods import DYNAMIC, K8S, cluster_template, flag, has_executor_pods, launch_of, template


class UnsupportedError(Exception):
    """The operator fails such a job with SchedulingFailure."""


def _application_pod_sets(app):
    launch = launch_of(app)
    conf = launch["conf"]
    counts, ready = {"driver": 1}, None
    if has_executor_pods(conf):
        counts["executor"] = int(conf.get("spark.executor.instances", 2))
        if conf.get(DYNAMIC + "enabled", "").lower() == "true":
            if not flag(annotations(app), RESERVE_MAX) or DYNAMIC + "maxExecutors" not in conf:
                raise UnsupportedError("Kueue does not support dynamic allocation without a reserved maximum")
            counts["executor"], ready = int(conf[DYNAMIC + "maxExecutors"]), conf.get(DYNAMIC + "minExecutors", "0")
    pod_sets = []
    for part, count in counts.items():
        if f"{K8S}{part}.podTemplateFile" in conf and not launch["templates"][part]:
            raise UnsupportedError("Kueue does not support a pod template file")
        pod_sets.append({"name": part, "count": count, "template": {"spec": template(launch, part)["spec"]}})
    return pod_sets, ready


def _cluster_pod_sets(cluster):
    counts = cluster["spec"]["clusterTolerations"]["instanceConfig"]
    if counts["minWorkers"] < counts["maxWorkers"]:
        raise UnsupportedError("Kueue does not support an autoscaled cluster")
    pod_sets = []
    for part, count in (("master", 1), ("worker", counts["initWorkers"])):
        spec = cluster_template(cluster, part)["spec"]
        container = next(c for c in spec["containers"] if c["name"] == part)
        resources = container.setdefault("resources", {})
        resources["requests"] = (
            {"cpu": "1", "memory": "1408Mi"} | resources.get("limits", {}) | resources.get("requests", {})
        )
        pod_sets.append({"name": part, "count": count, "template": {"spec": spec}})
    return pod_sets, None


def workload_name(job):
    return f"{job['kind'].lower()}-{name(job)}"


def desired_workload(job):
    pod_sets, ready = (_application_pod_sets if job["kind"] == "SparkApplication" else _cluster_pod_sets)(job)
    digest = hashlib.sha256(json.dumps([pod_sets, ready], sort_keys=True).encode()).hexdigest()
    metadata = {
        "name": workload_name(job),
        "namespace": namespace(job),
        "labels": {**labels(job), NAME_LABELS[job["kind"]]: name(job)},
        "annotations": merged({OPERATOR_HASH: digest}, {READY_EXECUTORS: ready}),
        "ownerReferences": [owner_reference(job, controller=True, blockOwnerDeletion=True)],
    }
    spec = {"active": True, "queueName": labels(job).get(QUEUE), "podSets": pod_sets}
    return {"kind": "Workload", "metadata": metadata, "spec": spec}


class OperatorWorkloads:
    def __init__(self, operator):
        self._operator = operator
        self._api = operator.api
        self._deleted_at = {}

    def _stored(self, job):
        return self._operator.mirrors["Workload"].get(namespace(job), workload_name(job))

    def _delete(self, job, workload):
        self._api.delete(workload)
        self._deleted_at[uid(job)] = time.monotonic()

    def _priority(self, job):
        class_name = labels(job).get(PRIORITY_CLASS)
        found = class_name and self._api.get("WorkloadPriorityClass", class_name)
        reference = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": class_name}
        return {"priority": found["value"], "priorityClassRef": reference} if found else {}

    def _backoff_is_over(self, job, workload):
        requeue_at = dig(workload, "status", "requeueState", "requeueAt")
        return not requeue_at or self._operator.has_passed(job, age(requeue_at), 0)

    def admitted(self, job):
        """The job's Workload once its pods may be created. Until then, moves it along."""
        desired, workload = desired_workload(job), self._stored(job)
        if not workload:
            since_delete = time.monotonic() - self._deleted_at.get(uid(job), float("-inf"))
            if self._operator.has_passed(job, since_delete, self._operator.scaled(job, 5)):
                self._operator.remember(self._api.create(merged(desired, {"spec": self._priority(job)})))
        elif is_deleting(workload):
            pass
        elif not owned_by(workload, job):
            self._delete(job, workload)
        elif not workload["spec"].get("active", True):
            pass
        elif is_true(workload, "Evicted") and is_true(workload, "QuotaReserved"):
            if self._backoff_is_over(job, workload):
                self._delete(job, workload)
        elif is_true(workload, "Admitted"):
            return workload
        elif annotations(workload).get(OPERATOR_HASH) != annotations(desired)[OPERATOR_HASH]:
            self._delete(job, workload)
        elif not is_true(workload, "QuotaReserved"):
            updated = merged(workload, {"spec": {"queueName": desired["spec"]["queueName"], **self._priority(job)}})
            if updated != workload:
                self._operator.remember(self._api.put(updated))
        return None

    def placed(self, pod, workload, part):
        """The pod template with the flavors and pod set updates of its pod set."""
        status = workload["status"]
        assignment = next((a for a in status["admission"]["podSetAssignments"] if a["name"] == part), {})
        flavors = [self._api.get("ResourceFlavor", flavor) for flavor in set(assignment.get("flavors", {}).values())]
        updates = [{**flavor.get("spec", {}), "nodeSelector": dig(flavor, "spec", "nodeLabels")} for flavor in flavors]
        for check in status.get("admissionChecks", []):
            updates += [update for update in check.get("podSetUpdates", []) if update["name"] == part]
        for update in updates:
            tolerations = dig(pod, "spec", "tolerations", default=[]) + update.get("tolerations", [])
            metadata = {key: update.get(key, {}) for key in ("labels", "annotations")}
            spec = {"nodeSelector": update.get("nodeSelector") or {}, "tolerations": tolerations}
            pod = merged(pod, {"metadata": metadata, "spec": spec})
        return pod

    def is_evicted(self, job):
        workload = self._stored(job)
        return bool(workload) and (is_true(workload, "Evicted") or not workload["spec"].get("active", True))

    def release(self, job):
        """Deletes the Workload, unless it is deactivated or backing off. True once it is gone."""
        workload = self._stored(job)
        if workload and workload["spec"].get("active", True) and self._backoff_is_over(job, workload):
            self._delete(job, workload)
        return not workload

    def _set_once(self, workload, kind, reason):
        if workload and not is_true(workload, kind):
            conditions = with_condition(workload, kind, True, reason=reason, message="Set by the Spark operator")
            self._operator.remember(self._api.put(merged(workload, {"status": {"conditions": conditions}}), "status"))

    def finish(self, job, succeeded):
        self._set_once(self._stored(job), "Finished", "Succeeded" if succeeded else "Failed")

    def report_ready(self, job):
        if not (workload := self._stored(job)):
            return
        needed = {pod_set["name"]: pod_set["count"] for pod_set in workload["spec"]["podSets"]}
        if "executor" in needed:
            needed["executor"] = int(annotations(workload).get(READY_EXECUTORS, needed["executor"]))
        ready = [role(pod) for pod in self._operator.pods(job) if is_true(pod, "Ready")]
        if all(ready.count(part) >= count for part, count in needed.items()):
            self._set_once(workload, "PodsReady", "Started")
