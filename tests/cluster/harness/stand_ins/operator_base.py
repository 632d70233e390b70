"""What the operator does alike for both kinds: its status, and suspension from release 1.1."""

import copy
from datetime import UTC, datetime

from ..api import ApiError
from ..objects import QUEUE, age, dig, job_of, labels, name, namespace, uid
from .loop import Loop
from .operator_workloads import OperatorWorkloads

STATUS_FIELDS = ("currentState", "stateTransitionHistory", "currentAttemptSummary", "previousAttemptSummary")


def entered(status, state, message=""):
    """`status` after a transition."""
    history = dict(status.get("stateTransitionHistory", {}))
    now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    current = {"currentStateSummary": state, "lastTransitionTime": now, "message": message}
    history[str(max(map(int, history), default=-1) + 1)] = current
    attempt = status.get("currentAttemptSummary", {"attemptInfo": {"id": 0}})
    return {**status, "currentState": current, "stateTransitionHistory": history, "currentAttemptSummary": attempt}


def own_status(job):
    return {key: value for key, value in job.get("status", {}).items() if key in STATUS_FIELDS}


class Operator(Loop):
    part = "operator"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.workloads = OperatorWorkloads(self)
        # Like the real one, it works from its own copy and overwrites what others put in the status.
        self._statuses = {}
        self.mirrors[self.kind].listeners.append(lambda job, _: self.wake(namespace(job), name(job)))
        for kind in ("Pod", "Workload"):
            self.mirrors[kind].listeners.append(self._on_dependent)

    def _on_dependent(self, obj, _deleted):
        if (job := job_of(obj)) and job[0] == self.kind:
            self.wake(namespace(obj), job[1], after=0.05)

    def step(self, job, state):
        raise NotImplementedError

    def remove_pods(self, job):
        raise NotImplementedError

    def reconcile(self, job):
        if uid(job) not in self._statuses:
            known = own_status(job)
            self._statuses[uid(job)] = known if "currentState" in known else entered({}, "Submitted")
        self.step(job, self.status(job)["currentState"]["currentStateSummary"])

    def status(self, job):
        return self._statuses[uid(job)]

    def attempt(self, job):
        return self.status(job)["currentAttemptSummary"]["attemptInfo"]

    def pods(self, job):
        return self.pods_of(namespace(job), (self.kind, name(job)))

    def has_lasted(self, job, seconds):
        """Whether the job has been in its state for this long."""
        return self.has_passed(job, age(self.status(job)["currentState"]["lastTransitionTime"]), seconds)

    def enter(self, job, state, message="", status=None):
        """A status that the API server refuses is forgotten, as the real operator forgets it."""
        status = entered(status or self.status(job), state, message)
        self._write_status(job, status)
        self.log.info("%s/%s: %s %s", namespace(job), name(job), state, message)
        self._statuses[uid(job)] = status
        self.wake(namespace(job), name(job))

    def begin_attempt(self, job, state, restarts):
        status, attempt = self.status(job), self.attempt(job)
        info = {"id": attempt["id"] + 1, "restartCounter": attempt.get("restartCounter", 0) + restarts}
        following = {
            "previousAttemptSummary": {
                "attemptInfo": attempt,
                "stateTransitionHistory": status["stateTransitionHistory"],
            },
            "currentAttemptSummary": {"attemptInfo": info},
        }
        self.enter(job, state, status=following)

    def _write_status(self, job, status):
        for tries_left in (2, 1, 0):
            try:
                self.remember(self.api.put({**job, "status": copy.deepcopy(status)}, "status"))
                break
            except ApiError as error:
                fresh = self.api.refresh(job) if error.code == 409 and tries_left else None
                if not fresh or uid(fresh) != uid(job):
                    raise
                job = fresh

    def is_suspended(self, job):
        return self.knob(job, "operator", "1.0.0") != "1.0.0" and dig(job, "spec", "suspend", default=False)

    def makes_workload(self, job):
        return self.knob(job, "operator") == "1.1-kueue" and QUEUE in labels(job)

    def suspends(self, job):
        """Moves a started job to Suspended if its spec or its Workload says so."""
        evicted = self.makes_workload(job) and self.workloads.is_evicted(job)
        if self.is_suspended(job) or evicted:
            self.enter(job, "Suspended", "KueueEviction" if evicted else "SpecSuspend")
            return True
        return False

    def while_suspended(self, job):
        self.remove_pods(job)
        if self.pods(job) or (self.makes_workload(job) and not self.workloads.release(job)):
            return
        if not self.is_suspended(job):
            self.begin_attempt(job, "Submitted", restarts=0)
