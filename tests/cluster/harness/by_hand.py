"""Playing the operator, the driver and the kubelet step by step, where the stand-ins keep away."""

from .api import ApiError
from .objects import gates, merged, name, uid
from .stand_ins import kubelet, spark_pods
from .stand_ins.operator_base import entered, own_status
from .stand_ins.operator_workloads import desired_workload
from .waiting import wait_for


class Hand:
    """`changes` are merged into an object before it is created."""

    def __init__(self, api):
        self.api = api
        self._last_ids = {}

    # The operator.

    def create_driver(self, job, attempt=0, changes=None):
        app = job.get()
        return self.api.create(merged(spark_pods.driver_pod(app, spark_pods.launch_of(app, attempt)), changes or {}))

    def create_stateful_sets(self, job):
        return [self.api.create(spark_pods.stateful_set(job.get(), role)) for role in ("master", "worker")]

    def operator_workload(self, job, changes=None):
        """The Workload that operator 1.1 would create. It is not yet created."""
        return merged(desired_workload(job.get()), changes or {})

    def set_state(self, job, state, attempt=None):
        """Writes the whole status, without the fields that the operator does not know."""

        def change(current):
            current["status"] = entered(own_status(current), state)
            if attempt is not None:
                current["status"]["currentAttemptSummary"] = {"attemptInfo": {"id": attempt}}

        return self.api.update(job.created, change, "status")

    # The driver.

    def create_executor(self, driver, executor_id=None, profile=None, changes=None):
        executor_id = self._last_ids[uid(driver)] = executor_id or self._last_ids.get(uid(driver), 0) + 1
        pod = spark_pods.executor_pod(driver, executor_id, "1" if profile else "0", profile)
        return self.api.create(merged(pod, changes or {}))

    def create_executors(self, driver, count, **options):
        return [self.create_executor(driver, **options) for _ in range(count)]

    # The kubelet.

    def _write(self, action, pod, *arguments):
        def attempt():
            try:
                return action(self.api, self.api.refresh(pod), *arguments)
            except ApiError as error:
                if error.code != 409:
                    raise
                return None

        return wait_for(attempt, f"a status write to {name(pod)}")

    def wait_released(self, pod):
        return wait_for(lambda: not gates(now := self.api.refresh(pod)) and now, f"{name(pod)} to lose its gates")

    def bind(self, pod, node="stand-in"):
        if not self.wait_released(pod)["spec"].get("nodeName"):
            kubelet.bind(self.api, pod, node)

    def run(self, pod, ready=True):
        """Waits for the pod's release, then binds and starts it."""
        self.bind(pod)
        return self._write(kubelet.run, pod, ready)

    def end(self, pod, code=0):
        return self._write(kubelet.end, pod, code)

    def answer_resize(self, pod, answer="apply"):
        return self._write(kubelet.answer_resize, pod, answer)

    def remove(self, pod):
        """Completes a graceful deletion, or deletes at once."""
        self.api.delete(pod, grace=0)
