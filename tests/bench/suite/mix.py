"""One seeded mix of bursty jobs on the real cluster, by each route, with time running 20 times as fast."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from harness import dynamic, elastic, reserve_max
from harness.auditor import charge, held
from harness.objects import gates, has_ended, is_running, job_of, role, uid
from harness.stand_ins.spark_pods import CONTROLS

from . import jobs
from .report import number, percentile, table

QUOTA, MOST = 20, 8
TICK = 0.05
# Seconds without any work done, while jobs wait, that count as a deadlock.
STUCK = 10
SETTINGS = {"linger": "250ms", "holdGrowthAfter": "1500ms"}
CONF = {"spark.dynamicAllocation.executorIdleTimeout": "3s"}


def _by_pods(name, minimum, maximum, conf, **options):
    # Kueue lets a pod run without quota if a queued pod controls it, as Spark's driver does its executors.
    uncontrolled = {f"spark.kubernetes.driver.annotation.{CONTROLS}": False}
    conf = conf | uncontrolled | jobs.pod_integration("driver", "executor")
    return dynamic(name, minimum, maximum, queue=None, conf=conf, **options)


ROUTES = {"`reserve-max`": reserve_max, "`elastic`": elastic, "Kueue's pod integration": _by_pods}


@dataclass
class Run:
    """One job. A stage is the executors that it can use, and its work in executor-seconds."""

    name: str
    arrives: float
    stages: list
    job: object = None
    stage: int = 0
    work: float = 0
    drivers: set = field(default_factory=set)
    started: float | None = None
    finished: float | None = None

    def advance(self, pods, now, elapsed):
        """Returns whether it did any work."""
        driver = next((pod for pod in pods if role(pod) == "driver" and is_running(pod)), None)
        if not driver:
            return False
        if uid(driver) not in self.drivers:
            self.drivers.add(uid(driver))
            self._enter(0)
        running = sum(role(pod) == "executor" and is_running(pod) for pod in pods)
        if running and self.started is None:
            self.started = now - self.arrives
        width, work = self.stages[self.stage]
        self.work += min(running, width) * elapsed
        if self.work >= work and self.stage + 1 < len(self.stages):
            self._enter(self.stage + 1)
        elif self.work >= work:
            self.finished = now - self.arrives
            self.job.finish()
        return running > 0

    def _enter(self, stage):
        self.stage, self.work = stage, 0
        self.job.want(self.stages[stage][0])


def _mix(count):
    """Each job has a narrow stage, a wide one, and another narrow one."""
    choices = random.Random(1)

    def stage(least, most):
        width = choices.randint(least, most)
        return width, width * choices.uniform(1.5, 3)

    return [
        Run(f"job-{index}", 1.5 * index + choices.random(), [stage(1, 2), stage(MOST - 2, MOST), stage(1, 2)])
        for index in range(count)
    ]


def _play(cluster, make, runs):
    space = jobs.new_space(cluster, ours=make is not _by_pods)
    space.queue(cpu=QUOTA, preempt=True)
    area, start = Counter(), time.monotonic()
    now = progress = 0
    while any(run.finished is None for run in runs) and now - progress < STUCK:
        time.sleep(TICK)
        elapsed = time.monotonic() - start - now
        now += elapsed
        pods = cluster.mirrors["Pod"].list(space.name)
        area["held"] += elapsed * sum(held(each)["cpu"] for each in cluster.mirrors["Workload"].list(space.name))
        area["used"] += elapsed * sum(charge(pod)["cpu"] for pod in pods if not gates(pod) and not has_ended(pod))
        for run in runs:
            if not run.job and now >= run.arrives:
                run.job = space.submit(make(run.name, 1, MOST, conf=CONF, restart="OnFailure"))
            elif run.job and run.finished is None:
                own = [pod for pod in pods if job_of(pod) == ("SparkApplication", run.name)]
                if run.advance(own, now, elapsed):
                    progress = now
    assert area["held"] > 0.9 * area["used"] > 0, f"pods ran without quota: {area}"
    assert not (faults := cluster.stand_ins.take_faults()), faults[0]
    return area["held"] / area["used"], now


def _median_and_p95(values):
    values = [value for value in values if value is not None]
    return f"{number(median(values))} / {number(percentile(values, 0.95))}" if values else "never"


def run(bench):
    rows = []
    with bench.cluster(controllers=True) as cluster:
        cluster.watch(audit=False)
        cluster.product.configure(SETTINGS)
        for route, make in ROUTES.items():
            runs = _mix(bench.size(6, 1))
            held_over_used, total = _play(cluster, make, runs)
            unfinished = sum(run.finished is None for run in runs)
            rows.append(
                (
                    route,
                    number(held_over_used),
                    _median_and_p95(run.started for run in runs),
                    _median_and_p95(run.finished for run in runs),
                    number(total),
                    sum(len(run.drivers) - 1 for run in runs if run.drivers),
                    f"yes, {unfinished} jobs" if unfinished else "no",
                )
            )
    times = "To start, s (median / p95)", "To finish, s (median / p95)", "Total, s"
    yield table(("Route", "Held over used", *times, "Drivers lost", "Deadlock"), rows)
