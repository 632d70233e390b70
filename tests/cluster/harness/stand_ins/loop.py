"""What the stand-ins share: a reconcile loop fed by watches, and the knobs that steer it."""

import threading
import time
import traceback

from ..api import UNREACHABLE, ApiError
from ..objects import annotations, job_of, name, namespace, role


class Loop:
    """Calls `reconcile` for each object of `kind` that was woken, one at a time."""

    part = None  # Its name in the knob `ignore`.
    kind = None

    def __init__(self, api, mirrors, log):
        self.api = api
        self.mirrors = mirrors
        self.log = log
        self.faults = []
        self._due = {}
        self._changed = threading.Condition()
        self._stopped = False
        mirrors["Namespace"].listeners.append(self._on_namespace)

    def reconcile(self, obj):
        raise NotImplementedError

    def start(self):
        threading.Thread(target=self._run, daemon=True, name=type(self).__name__).start()

    def stop(self):
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def wake(self, in_namespace, object_name, after=0):
        key, due = (in_namespace, object_name), time.monotonic() + after
        with self._changed:
            self._due[key] = min(due, self._due.get(key, due))
            self._changed.notify()

    def has_passed(self, obj, elapsed, seconds):
        """Whether `seconds` are over. If not, `obj` is woken when they are."""
        if elapsed < seconds:
            self.wake(namespace(obj), name(obj), seconds - elapsed)
        return elapsed >= seconds

    def knob(self, obj, key, default=None):
        """Looks on the object, then on a pod's job (first as <role>-<key>), then on the namespace."""
        places = [(obj, key)]
        if obj["kind"] == "Pod" and (owner := job_of(obj)) and owner[0] in self.mirrors:
            job = self.mirrors[owner[0]].get(namespace(obj), owner[1])
            places += [(job, f"{role(obj)}-{key}"), (job, key)]
        places.append((self.mirrors["Namespace"].get(None, namespace(obj)), key))
        values = (annotations(place).get(f"stand-in/{spelling}") for place, spelling in places)
        return next((value for value in values if value is not None), default)

    def scaled(self, obj, seconds):
        return seconds * float(self.knob(obj, "time-scale", 1))

    def pods_of(self, in_namespace, job):
        return [pod for pod in self.mirrors["Pod"].list(in_namespace) if job_of(pod) == job]

    def remember(self, obj):
        if obj and obj.get("kind") in self.mirrors:
            self.mirrors[obj["kind"]].remember(obj)
        return obj

    def _on_namespace(self, space, _deleted):
        for obj in self.mirrors[self.kind].list(name(space)):
            self.wake(name(space), name(obj))

    def _next(self):
        with self._changed:
            while not self._stopped:
                key = min(self._due, key=self._due.get, default=None)
                pause = self._due[key] - time.monotonic() if key else None
                if key and pause <= 0:
                    del self._due[key]
                    return key
                self._changed.wait(pause)
        return None

    def _run(self):
        while key := self._next():
            obj = self.mirrors[self.kind].get(*key)
            if not obj or not self.mirrors["Namespace"].get(None, key[0]):
                continue
            if self.part in self.knob(obj, "ignore", "").split(","):
                continue
            try:
                self.reconcile(obj)
            except (ApiError, *UNREACHABLE) as error:
                stale = isinstance(error, ApiError) and error.code in (404, 409)
                if not stale:
                    self.log.warning("%s/%s: %s", *key, error)
                self.wake(*key, after=0.1 if stale else 0.5)
            except Exception:
                self.log.exception("%s/%s", *key)
                self.faults.append(traceback.format_exc())
