"""Memory and CPU as the number of applications, or of one application's executors, grows."""

import random
import time
from collections import Counter
from statistics import median

from harness import wait_for

from .large_api import RESOURCES, LargeApi
from .measure import cpu_seconds, mebibytes, wait_until_calm
from .population import Population, record
from .report import number, spread, table, verdict

EVENTS_A_SECOND = 200


def _event_cost(server, process, choices, matters):
    """Microseconds of CPU for each of one second's pod events."""
    before, start = cpu_seconds(process), time.monotonic()
    for sent in range(1, EVENTS_A_SECOND + 1):
        server.touch_pod(choices.randrange(server.population.count("pods")), matters)
        time.sleep(max(0, start + sent / EVENTS_A_SECOND - time.monotonic()))
    time.sleep(0.3)
    return (cpu_seconds(process) - before) / EVENTS_A_SECOND * 1e6


def _wait_filled(product, server, lists):
    def filled():
        return all(
            server.lists[resource] >= lists
            and product.metric("cache_lists_total", resource=resource) >= lists
            and product.metric("cache_objects", resource=resource) == server.population.count(resource)
            for resource in RESOURCES
        )

    wait_for(lambda: filled() and product.metric("reconciles_total", queue="ledger"), "full caches", timeout=120)
    wait_until_calm(product.process)


def _measure(cluster, population, rounds):
    product, process = cluster.product, cluster.product.process
    with LargeApi(cluster, population) as server:
        user = {"tokenFile": str(product.token_file)}
        kubeconfig = cluster.control_plane.write_kubeconfig(cluster.directory / "large.kubeconfig", user, server.url)
        product.start(f"--kubeconfig={kubeconfig}")
        try:
            _wait_filled(product, server, lists=1)
            result = {"start": cpu_seconds(process), "resident": mebibytes(process)}
            choices = random.Random(1)
            for figure, matters in (("event", False), ("change", True)):
                result[figure] = [_event_cost(server, process, choices, matters) for _ in range(rounds)]
            server.expire()
            _wait_filled(product, server, lists=2)
            result["peak"] = mebibytes(process, "VmHWM")
            granted = product.metric("executors", state="granted")
        finally:
            product.stop()
        assert not server.unexpected, f"the copies were not settled: {Counter(server.unexpected)}, as {server.example}"
        assert granted == population.applications * population.executors, f"{granted} executors have quota"
    return result


def run(bench):
    factors = bench.size((1, 10, 100), (1, 2))
    with bench.cluster() as cluster:
        templates = record(cluster)
        cluster.product.stop()
        series = (
            [Population(templates, 50 * factor, 19) for factor in factors],
            [Population(templates, 1, 50 * factor - 1) for factor in factors],
        )
        for populations in series:
            results = [_measure(cluster, population, bench.size(11, 1)) for population in populations]
            yield _table(populations, results)
            if populations is series[0]:
                yield _verdicts(populations[-1], results[-1])


def _table(populations, results):
    head = "Applications", "Executors each", "Pods", "CPU to start, s", "CPU a pod event, µs", "If it matters, µs"
    rows = [
        (
            f"{population.applications:,}",
            f"{population.executors:,}",
            f"{population.count('pods'):,}",
            number(result["start"]),
            spread(result["event"]),
            spread(result["change"]),
            number(result["resident"]),
            number(result["peak"]),
        )
        for population, result in zip(populations, results, strict=True)
    ]
    return table((*head, "Resident MiB", "Peak MiB"), rows)


def _verdicts(population, result):
    return (
        f"With {population.applications:,} applications, {population.count('workloads'):,} Workloads and "
        f"{population.count('pods'):,} pods of {len(population.text('pods', 1, 1)) / 1024:.1f} KiB, the peak is "
        f"{number(result['peak'])} MiB, a relist included. {verdict('Under 100 MiB', result['peak'] < 100)}. "
        f"{verdict('A pod event under 200 µs', median(result['event']) < 200)}."
    )
