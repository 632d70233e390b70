"""Applications with pods of a realistic size, whose operator, driver and kubelet we play."""

import json

from harness import Space, application
from harness.by_hand import Hand
from harness.files import ROOT
from harness.objects import QUEUE

WORKLOAD_REVIEW = json.loads((ROOT / "tests/bench/workload-review.json").read_text())


def roomy_space(cluster, cpu=100_000):
    space = Space(cluster, "bench")
    space.queue(cpu=cpu, resources={"memory": "1Pi"})
    return space


def furnished():
    """A spec with the review's pod templates: twelve variables, three volumes, a selector and a toleration."""
    spec = {}
    for pod_set in WORKLOAD_REVIEW["request"]["object"]["spec"]["podSets"]:
        pod = pod_set["template"]["spec"]
        containers = [{key: value for key, value in each.items() if key != "resources"} for each in pod["containers"]]
        spec[f"{pod_set['name']}Spec"] = {"podTemplateSpec": {"spec": {**pod, "containers": containers}}}
    return spec


def pod_integration(*roles):
    """The sparkConf that hands these pods to Kueue's pod integration."""
    return {f"spark.kubernetes.{role}.label.{QUEUE}": "batch" for role in roles}


def for_kueue(name):
    return application(name, queue=None, conf=pod_integration("executor"), spec=furnished())


def start(space, manifest):
    """The job and its running driver."""
    hand, job = Hand(space.api), space.submit(manifest)
    driver = hand.run(hand.create_driver(job))
    hand.set_state(job, "RunningHealthy")
    return job, driver
