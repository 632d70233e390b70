"""From the creation of one executor to the loss of its last gate, through the real API server."""

import contextlib
import itertools
import json
import time
from functools import partial

from harness import application, elastic
from harness.api import path
from harness.objects import gates, merged, name
from harness.stand_ins.spark_pods import executor_pod

from . import jobs
from .measure import alternate
from .report import compared, ratios, spread, table

# For the floors: a gate that no controller knows, which the clients take off themselves.
OWN_GATE = {"spec": {"schedulingGates": [{"name": "example.com/floor"}]}}
NO_GATE = {"spec": {"schedulingGates": None}}


def create_gated(api, pod):
    created = api.create(pod)
    assert gates(created), f"{name(created)} was not gated"
    return created


@contextlib.contextmanager
def releases(space, role="executor"):
    """The names of pods as they lose their last gate from now on."""
    url, api = path("Pod", space.name), space.api
    now = api.call("GET", url, limit=1)["metadata"]["resourceVersion"]
    with contextlib.closing(api.connect(timeout=90)) as connection:
        lines = api.send(connection, "GET", url, watch="true", resourceVersion=now, labelSelector=f"spark-role={role}")
        pods = (json.loads(line)["object"] for line in lines)
        yield (name(pod) for pod in pods if not gates(pod))


def _time_one(space, driver, ids, floor):
    pod = merged(executor_pod(driver, next(ids)), OWN_GATE if floor else {})
    # Lets the writes that follow the last release end.
    time.sleep(0.3)
    with releases(space) as released:
        start = time.perf_counter()
        create_gated(space.api, pod)
        created = time.perf_counter()
        if floor:
            space.api.patch(pod, NO_GATE)
        assert name(pod) in released, "the watch ended early"
        return (time.perf_counter() - start) * 1000, (created - start) * 1000


def run_single(bench):
    rounds = bench.size(31, 3)
    with bench.cluster() as cluster:
        ours, others = jobs.roomy_space(cluster), jobs.roomy_space(cluster, ours=False)
        spaces = {"spare": ours, "kueue": others, "growing": ours, "floor": others}
        # So that every executor of the growing job waits for Kueue.
        cluster.product.configure({"incrementSize": 1})
        manifests = {
            "spare": elastic("spare", minimum=rounds + 1, spec=jobs.furnished()),
            "kueue": jobs.for_kueue("kueue"),
            "growing": elastic("growing", minimum=1, spec=jobs.furnished()),
            "floor": application("floor", queue=None, spec=jobs.furnished()),
        }
        started = {key: jobs.start(spaces[key], manifest) for key, manifest in manifests.items()}
        timers = {
            key: partial(_time_one, spaces[key], driver, itertools.count(1), key == "floor")
            for key, (_, driver) in started.items()
        }
        # Warms the connections, and fills the growing job's base.
        alternate(timers, 1)
        results = alternate(timers, rounds)
        assert not started["spare"][0].increments(), "the job with spare room grew"
        assert len(started["growing"][0].increments()) == rounds, "not every executor needed an increment"

    total = {key: [whole for whole, _ in times] for key, times in results.items()}
    create = {key: [call for _, call in times] for key, times in results.items()}
    yield table(
        ("One executor, ms", "spark-kueue", "Kueue's pod integration", "Ratio", "Target"),
        [
            compared("With spare room", total["spare"], total["kueue"], at_most=0.25),
            compared("With a new increment", total["growing"], total["kueue"], at_most=1),
            compared("The create call alone", create["spare"], create["kueue"]),
        ],
    )
    yield (
        f"The floor: a create and a bare ungating patch, with no spark-kueue and no controller, take "
        f"{spread(total['floor'])} ms, which is {spread(ratios(total['floor'], total['kueue']))} of Kueue's time."
    )
