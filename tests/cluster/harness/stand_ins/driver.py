"""Stands in for the executor allocation of a running Spark driver."""

import json
import time
import zlib
from dataclasses import dataclass, field

from ..api import ApiError
from ..objects import (
    age,
    annotations,
    has_ended,
    is_deleting,
    is_running,
    labels,
    name,
    namespace,
    owned_by,
    owners,
    phase,
    role,
    uid,
)
from . import spark_submit
from .loop import Loop
from .spark_pods import DYNAMIC, K8S, executor_pod, flag, has_executor_pods, seconds

UNLIMITED = 2**31 - 1
TOO_MANY_FAILURES = 11


@dataclass
class Memory:
    """What one driver process knows."""

    launch: dict
    started: float = field(default_factory=time.monotonic)
    last_round: float = 0
    last_id: int = 0
    failures: int = 0
    dropped: set = field(default_factory=set)  # Executors that no longer count toward the target.
    written_off: set = field(default_factory=set)
    ended: set = field(default_factory=set)

    @property
    def conf(self):
        return self.launch["conf"]

    def number(self, key, default):
        return int(self.conf.get(key, default))

    @property
    def dynamic(self):
        return flag(self.conf, DYNAMIC + "enabled")

    @property
    def deletes_pods(self):
        return flag(self.conf, K8S + "executor.deleteOnTermination", True)

    @property
    def most_failures(self):
        key, default = (DYNAMIC + "maxExecutors", UNLIMITED) if self.dynamic else ("spark.executor.instances", 0)
        return self.number("spark.executor.maxNumFailures", max(3, 2 * self.number(key, default)))


def _executor_id(pod):
    return int(labels(pod)["spark-exec-id"])


class Driver(Loop):
    part = "driver"
    kind = "Pod"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._memories = {}
        self.mirrors["Pod"].listeners.append(self._on_pod)
        self.mirrors["SparkApplication"].listeners.append(self._on_application)

    def _on_pod(self, pod, deleted):
        if role(pod) == "driver":
            self.wake(namespace(pod), name(pod))
            if deleted:
                self._memories.pop(uid(pod), None)
        elif role(pod) == "executor":
            for owner in owners(pod):
                self.wake(namespace(pod), owner["name"], after=0.05)

    def _on_application(self, app, _deleted):
        for pod in self.pods_of(namespace(app), ("SparkApplication", name(app))):
            if role(pod) == "driver":
                self.wake(namespace(pod), name(pod))

    def reconcile(self, driver):
        if not is_running(driver) or "stand-in/exit" in annotations(driver):
            return
        if uid(driver) not in self._memories:
            if not (launch := spark_submit.read_launch(self.api, driver)):
                return
            self._memories[uid(driver)] = Memory(launch)
        memory = self._memories[uid(driver)]
        executors = [pod for pod in self.mirrors["Pod"].list(namespace(driver)) if owned_by(pod, driver)]
        for pod in executors:
            self._follow(memory, pod)
        if (code := self._exit_code(driver, memory)) is not None:
            self._shut_down(driver, memory, executors, code)
        elif has_executor_pods(memory.conf):
            live = [p for p in executors if not (has_ended(p) or is_deleting(p) or uid(p) in memory.dropped)]
            self._allocate(driver, memory, live)
        if memory.failures != int(annotations(driver).get("stand-in/failures", 0)):
            self._annotate(driver, "failures", memory.failures)

    def _annotate(self, pod, knob, value):
        if annotations(pod).get(f"stand-in/{knob}") != str(value):
            self.remember(self.api.patch(pod, {"metadata": {"annotations": {f"stand-in/{knob}": str(value)}}}))

    def _follow(self, memory, pod):
        if uid(pod) in memory.written_off and is_running(pod):
            # The driver refuses its registration.
            self._annotate(pod, "exit", 1)
        if has_ended(pod) and not is_deleting(pod) and uid(pod) not in memory.ended:
            if memory.deletes_pods:
                self.api.delete(pod)
            else:
                self.api.patch(pod, {"metadata": {"labels": {"spark-exec-inactive": "true"}}})
            memory.ended.add(uid(pod))
            memory.failures += phase(pod) == "Failed"

    def _exit_code(self, driver, memory):
        if memory.failures > memory.most_failures:
            return TOO_MANY_FAILURES
        lasts = self.knob(driver, "run-seconds")
        if lasts and self.has_passed(driver, time.monotonic() - memory.started, float(lasts)):
            return 0
        return annotations(driver).get("stand-in/finish")

    def _shut_down(self, driver, memory, executors, code):
        for pod in executors:
            if is_running(pod):
                self._annotate(pod, "exit", 0)
            if memory.deletes_pods and self._can_delete_by_label(driver):
                self.api.delete(pod)
        self._annotate(driver, "exit", code)

    def _can_delete_by_label(self, driver):
        return self.knob(driver, "deletecollection") == "true"

    def _targets(self, driver, memory):
        """For each resource profile, its size (None for the default one) and its target."""
        wanted = self.knob(driver, "executors")
        if not memory.dynamic:
            return {"0": (None, int(wanted or memory.number("spark.executor.instances", 2)))}
        least, most = memory.number(DYNAMIC + "minExecutors", 0), memory.number(DYNAMIC + "maxExecutors", UNLIMITED)
        initial = max(memory.number(DYNAMIC + "initialExecutors", 0), memory.number("spark.executor.instances", 0))
        targets = {"0": (None, min(most, max(least, int(wanted or initial))))}
        for profile_id, profile in json.loads(self.knob(driver, "profiles", "{}")).items():
            targets[profile_id] = (profile, min(most, profile["count"]))
        return targets

    def _allocate(self, driver, memory, live):
        room = memory.number(K8S + "allocation.maxPendingPods", UNLIMITED) - sum(not is_running(pod) for pod in live)
        batch = []
        for profile_id, (profile, target) in self._targets(driver, memory).items():
            pods = [pod for pod in live if labels(pod)["spark-exec-resourceprofile-id"] == profile_id]
            if len(pods) > target:
                self._shed(driver, memory, pods, target)
            count = min(target - len(pods), memory.number(K8S + "allocation.batch.size", 10), room - len(batch))
            batch += [(profile_id, profile)] * count
        given_delay = memory.conf.get(K8S + "allocation.batch.delay")
        delay = seconds(given_delay) if given_delay else max(0.2, self.scaled(driver, 1))
        if batch and self.has_passed(driver, time.monotonic() - memory.last_round, delay):
            for profile_id, profile in batch:
                self._create(driver, memory, profile_id, profile)
            memory.last_round = time.monotonic()
            self.wake(namespace(driver), name(driver), delay)

    def _create(self, driver, memory, profile_id, profile):
        memory.last_id += 1
        try:
            self.remember(self.api.create(executor_pod(driver, memory.last_id, profile_id, profile, memory.launch)))
        except ApiError as error:
            self.log.warning("%s/%s: executor refused: %s", namespace(driver), name(driver), error)
            memory.failures += self.knob(driver, "spark") == "4.2"

    def _shed(self, driver, memory, pods, target):
        """Surplus running executors count as idle at once. Pending ones must reach the idle timeout."""
        running = sorted(filter(is_running, pods), key=_executor_id)
        for pod in running[target:]:
            if memory.deletes_pods:
                self.remember(self.api.delete(pod))
            else:
                self._annotate(pod, "exit", 0)
            memory.dropped.add(uid(pod))
        idle = seconds(memory.conf.get(DYNAMIC + "executorIdleTimeout", "60s"))
        # Spark goes through them in hash order, so it may keep a gated pod and drop a released one.
        pending = sorted((pod for pod in pods if not is_running(pod)), key=lambda pod: zlib.crc32(name(pod).encode()))
        old = [pod for pod in pending if self.has_passed(driver, age(pod["metadata"]["creationTimestamp"]), idle)]
        for pod in old[: len(running[:target]) + len(pending) - target]:
            memory.dropped.add(uid(pod))
            memory.written_off.add(uid(pod))
            if self._can_delete_by_label(driver):
                self.api.delete(pod)
            else:
                self._annotate(pod, "written-off", "true")
