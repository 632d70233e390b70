"""From the creation of executors to the loss of their last gate, through the real API server."""

import contextlib
import itertools
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from harness import application, elastic
from harness.api import path
from harness.objects import gates, merged, name
from harness.stand_ins.spark_pods import executor_pod

from . import jobs
from .measure import alternate, cpu_seconds, settled_writes
from .report import compared, counts, ratios, spread, table, verdict

CLIENTS = 8
# For the floors: a gate that no controller knows, which the clients take off themselves.
OWN_GATE = {"spec": {"schedulingGates": [{"name": "example.com/floor"}]}}
NO_GATE = {"spec": {"schedulingGates": None}}


def _create_gated(api, pod):
    created = api.create(pod)
    assert gates(created), f"{name(created)} was not gated"
    return created


@contextlib.contextmanager
def _releases(space):
    """The names of executors as they lose their last gate from now on."""
    url, api = path("Pod", space.name), space.api
    now = api.call("GET", url, limit=1)["metadata"]["resourceVersion"]
    with contextlib.closing(api.connect(timeout=90)) as connection:
        lines = api.send(connection, "GET", url, watch="true", resourceVersion=now, labelSelector="spark-role=executor")
        pods = (json.loads(line)["object"] for line in lines)
        yield (name(pod) for pod in pods if not gates(pod))


def _time_release(space, pods):
    """Seconds from the first create to the last release."""
    waiting = {name(pod) for pod in pods}
    with _releases(space) as released, ThreadPoolExecutor(CLIENTS) as clients:
        start = time.perf_counter()
        created = clients.map(partial(_create_gated, space.api), pods)
        for pod_name in released:
            waiting.discard(pod_name)
            if not waiting:
                break
        seconds = time.perf_counter() - start
        list(created)
    assert not waiting, "the watch ended early"
    return seconds


def _time_one(space, driver, ids, floor):
    pod = merged(executor_pod(driver, next(ids)), OWN_GATE if floor else {})
    # Lets the writes that follow the last release end.
    time.sleep(0.3)
    with _releases(space) as released:
        start = time.perf_counter()
        _create_gated(space.api, pod)
        created = time.perf_counter()
        if floor:
            space.api.patch(pod, NO_GATE)
        assert name(pod) in released, "the watch ended early"
        return (time.perf_counter() - start) * 1000, (created - start) * 1000


def run_single(bench):
    rounds = bench.size(31, 3)
    with bench.cluster() as cluster:
        space = jobs.roomy_space(cluster)
        manifests = {
            "spare": elastic("spare", minimum=rounds + 1, spec=jobs.furnished()),
            "kueue": jobs.for_kueue("kueue"),
            "growing": elastic("growing", minimum=1, spec=jobs.furnished()),
            "floor": application("floor", queue=None, spec=jobs.furnished()),
        }
        started = {key: jobs.start(space, manifest) for key, manifest in manifests.items()}
        timers = {
            key: partial(_time_one, space, driver, itertools.count(1), key == "floor")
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


def _burst(cluster, manifest, count):
    space = jobs.roomy_space(cluster)
    _, driver = jobs.start(space, manifest)
    pods = [executor_pod(driver, number) for number in range(1, count + 1)]
    processes = cluster.product.process, cluster.kueue.process
    before, cpu = settled_writes(cluster.api), sum(map(cpu_seconds, processes))
    seconds = _time_release(space, pods)
    written = settled_writes(cluster.api) - before - Counter({"POST pods": count})
    cpu = sum(map(cpu_seconds, processes)) - cpu
    return {"rate": count / seconds, "writes": written.total() / count, "cpu": cpu * 1000 / count, "kinds": written}


def _floor(cluster, count):
    """No controller: the same clients create gated pods, and then take the gates off."""
    space = jobs.roomy_space(cluster)
    _, driver = jobs.start(space, application("floor", queue=None, spec=jobs.furnished()))
    pods = [merged(executor_pod(driver, number), OWN_GATE) for number in range(1, count + 1)]
    with ThreadPoolExecutor(CLIENTS) as clients:
        start = time.perf_counter()
        list(clients.map(cluster.api.create, pods))
        created = time.perf_counter()
        list(clients.map(lambda pod: cluster.api.patch(pod, NO_GATE), pods))
        end = time.perf_counter()
    return {"patch": count / (end - created), "rate": count / (end - start)}


def run_burst(bench):
    count, rounds = bench.size(500, 20), bench.size(5, 1)
    with bench.cluster() as cluster:
        contenders = {
            "floor": partial(_floor, cluster, count),
            "ours": partial(_burst, cluster, elastic("etl", spec=jobs.furnished()), count),
            "kueue": partial(_burst, cluster, jobs.for_kueue("etl"), count),
        }
        results = alternate(contenders, rounds, seconds=150)

    def of(key, figure):
        return [result[figure] for result in results[key]]

    def row(title, figure, **target):
        return compared(title, of("ours", figure), of("kueue", figure), **target)

    def kinds(key):
        return counts(sum(of(key, "kinds"), Counter()), count * len(results[key]))

    few_writes = verdict("at most 2 writes", median(of("ours", "writes")) <= 2)
    yield table(
        (
            f"{count} executors (rounds: {len(results['ours'])})",
            "spark-kueue",
            "Kueue's pod integration",
            "Ratio",
            "Target",
        ),
        [
            row("Released a second", "rate", at_least=3),
            (*row("Writes each, besides the create", "writes")[:-1], few_writes),
            ("Those writes", kinds("ours"), kinds("kueue"), "", ""),
            row("CPU each in spark-kueue and Kueue, ms", "cpu"),
        ],
    )
    yield (
        f"The floor: a bare ungating patch runs at {spread(of('floor', 'patch'))} pods a second, and a create "
        f"with that patch at {spread(of('floor', 'rate'))}. spark-kueue reaches "
        f"{spread(ratios(of('ours', 'rate'), of('floor', 'rate')))} of the latter."
    )
