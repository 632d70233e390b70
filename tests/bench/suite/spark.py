"""The time of a real PySpark job in client mode, with a JVM for each executor."""

import time
from functools import partial

from harness import wait_for
from harness.other_jobs import as_text, dynamic_conf
from harness.real_spark import RealSpark

from . import jobs
from .measure import alternate
from .report import ratios, spread, table

EXECUTORS = 2


def _time(cluster, ours, queued):
    space = jobs.roomy_space(cluster, ours=ours)
    conf = {**dynamic_conf(EXECUTORS, EXECUTORS), **(jobs.pod_integration("executor") if queued else {})}
    with RealSpark(space) as spark:
        spark.go()
        start = time.perf_counter()
        spark.start_session(as_text(conf))
        assert wait_for(spark.answer, timeout=300) == spark.expected_answer
        seconds = time.perf_counter() - start
        workloads = len(space.list("Workload"))
    assert bool(workloads) == queued, f"it had {workloads} Workloads"
    return seconds


def run(bench):
    with bench.cluster().watch(audit=False) as cluster:
        routes = {
            "No queue": partial(_time, cluster, ours=False, queued=False),
            "spark-kueue": partial(_time, cluster, ours=True, queued=True),
            "Kueue's pod integration": partial(_time, cluster, ours=False, queued=True),
        }
        results = alternate(routes, bench.size(5, 1))
    yield table(
        ("Route", "From spark-submit to the answer, s", "Against no queue"),
        [(route, spread(times), spread(ratios(times, results["No queue"]))) for route, times in results.items()],
    )
