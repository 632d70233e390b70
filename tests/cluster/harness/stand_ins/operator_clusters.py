"""Stands in for the Spark operator's SparkCluster reconciler. The StatefulSet controller is real."""

from ..api import ApiError
from ..objects import is_deleting, name, namespace
from .operator_base import Operator
from .operator_workloads import UnsupportedError
from .spark_pods import cluster_template, stateful_set

ROLES = ("master", "worker")


class ClusterOperator(Operator):
    kind = "SparkCluster"

    def step(self, cluster, state):
        if is_deleting(cluster):
            return
        if state == "Submitted" and not self.is_suspended(cluster):
            self._start(cluster)
        elif state == "SchedulingFailure":
            self.enter(cluster, "Failed")
        elif state == "Suspended":
            self.while_suspended(cluster)
        elif state == "RunningHealthy" and not self.suspends(cluster) and self.makes_workload(cluster):
            self.workloads.report_ready(cluster)

    def remove_pods(self, cluster):
        for role in ROLES:
            metadata = {"name": f"{name(cluster)}-{role}", "namespace": namespace(cluster)}
            self.api.delete({"kind": "StatefulSet", "metadata": metadata})

    def _start(self, cluster):
        pods = {role: cluster_template(cluster, role) for role in ROLES}
        if self.makes_workload(cluster):
            try:
                workload = self.workloads.admitted(cluster)
            except UnsupportedError as error:
                self.enter(cluster, "SchedulingFailure", str(error))
                return
            if not workload:
                return
            pods = {role: self.workloads.placed(pod, workload, role) for role, pod in pods.items()}
        try:
            for role, pod in pods.items():
                self.api.apply(stateful_set(cluster, role, pod))
        except ApiError as error:
            self.enter(cluster, "SchedulingFailure", error.message)
            return
        self.enter(cluster, "RunningHealthy")
