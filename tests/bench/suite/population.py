"""Any number of settled elastic applications, copied from one that ran on the real cluster."""

import json
from dataclasses import dataclass

from harness import elastic, wait_for
from harness.by_hand import Hand
from harness.objects import dig, name, quantity, uid

from . import jobs

# Pods in the base, the driver among them, and in each increment.
GROUP = 10
_NAME = "original"


def _text(obj):
    """With placeholders in it, each copy costs only a few replacements."""
    metadata = {**obj["metadata"], "resourceVersion": "@version@"}
    return json.dumps({**obj, "metadata": metadata}, separators=(",", ":"))


def _filled(increment):
    """An increment of one pod, made into one of a whole group."""
    increment["spec"]["podSets"][0]["count"] = GROUP
    (granted,) = increment["status"]["admission"]["podSetAssignments"]
    granted["count"] = GROUP
    granted["resourceUsage"] = {key: str(quantity(value) * GROUP) for key, value in granted["resourceUsage"].items()}
    return increment


def record(cluster):
    """Runs one application, and returns its objects as templates."""
    space, hand = jobs.roomy_space(cluster, cpu=200_000, preempt=True, cohortName="all"), Hand(cluster.api)
    job, driver = jobs.start(space, elastic(_NAME, minimum=GROUP - 1, spec=jobs.furnished()))
    executors = [hand.run(hand.create_executor(driver)) for _ in range(GROUP)]
    wait_for(lambda: dig(job.status(), "readyExecutors") == GROUP, "the executor status")
    (increment,) = job.increments()
    application, base, driver = job.get(), job.base(), job.driver()
    application["status"].update(dict.fromkeys(("activeExecutors", "readyExecutors", "maxExecutorId"), "@executors@"))

    def template(obj, own_uid):
        text = _text(obj).replace(uid(obj), own_uid).replace(name(increment), f"{name(increment)}-@group@")
        return text.replace(job.uid, job.uid[:-8] + "@job@").replace(_NAME, "etl-@job@")

    def executor(pod):
        pod["metadata"]["name"] = name(pod).rpartition("-")[0] + "-@id@"
        pod["metadata"]["labels"]["spark-exec-id"] = "@id@"
        return template(pod, uid(pod)[:-16] + "@job@@id@")

    return {
        "application": template(application, job.uid),
        # The Workloads name their attempt by a hash of the driver's uid, so all copies keep that uid.
        "driver": template(driver, uid(driver)),
        "base": template(base, uid(base)[:-8] + "@job@"),
        "increment": template(_filled(increment), uid(increment)[:-16] + "@job@@group@"),
        "in base": executor(executors[0]),
        "in increment": executor(executors[-1]),
    }


@dataclass
class Population:
    """Objects by resource and index, made when they are asked for."""

    templates: dict
    applications: int
    executors: int

    def _each(self, resource):
        pods = self.executors + 1
        return {"sparkapplications": 1, "workloads": pods // GROUP, "pods": pods}[resource]

    def count(self, resource):
        return self.applications * self._each(resource)

    def text(self, resource, index, version):
        job, place = divmod(index, self._each(resource))
        if resource == "sparkapplications":
            text = self.templates["application"].replace('"@executors@"', str(self.executors))
        elif resource == "workloads":
            text = self.templates["increment" if place else "base"].replace("@group@", str(place))
        elif place:
            group = place // GROUP
            text = self.templates["in increment" if group else "in base"]
            text = text.replace("@group@", str(group)).replace("@id@", str(place))
        else:
            text = self.templates["driver"]
        return text.replace("@job@", f"{job:08x}").replace("@version@", str(version))
