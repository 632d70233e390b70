"""Jobs at rest in each state that leaves something of ours stored in the cluster."""

from harness import application, elastic, reserve_max, spark_cluster, wait_equal, wait_for
from harness.job import Job
from harness.objects import ELASTIC, annotations, condition, is_admitted, owners
from harness.resizing import ask_to_grow, wait_size, wish
from harness.scenes import Check

GPU = "nvidia.com/gpu"
WITH_GPU = {
    "spark.executor.resource.gpu.amount": 1,
    "spark.executor.resource.gpu.vendor": "nvidia.com",
    "spark.executor.resource.gpu.discoveryScript": "/opt/spark/gpus.sh",
}
# The CPUs that each job holds once all are at rest.
HELD = {
    "sliced": 4,
    "elastic": 4,
    "cluster": 4,
    "reserved": 4,
    "resized": 3,
    "orphan": 3,
    "checked": 3,
    "driver-only": 2,
    "resizing": 2,
    "starved": 3,
    "waiting": 0,
}


def _toleration(key):
    return {"key": key, "operator": "Equal", "value": "true", "effect": "NoSchedule"}


def _is_refused(workload):
    return condition(workload, "QuotaReserved").get("status") == "False"


class _Orphan(Job):
    """Only our annotation links its Workloads to it."""

    def workloads(self):
        key = f"{self.kind}/{self.namespace}/{self.name}"
        return [w for w in self.api.list("Workload", self.namespace) if annotations(w).get("spark-kueue/job") == key]


class Population:
    """`jobs` and `queues` are by name. A job that lacks room has a queue of its own name."""

    def __init__(self, ns):
        self._ns = ns
        self._flavor = ns.flavor("spot", nodeLabels={"example.com/pool": "spot"}, tolerations=[_toleration("spot")])
        self.jobs = {}
        self.queues = {}
        ns.settings(linger="1s")
        self._queue("batch", 64, resources={GPU: 8})
        self._start_running()
        self._start_orphan()
        self._start_checked()
        self._start_short_of_room()
        wait_equal(self.held, HELD, "the jobs to come to rest")

    def held(self):
        return {job_name: job.held() for job_name, job in self.jobs.items()}

    def usage(self):
        return sum(queue.usage() for queue in self.queues.values())

    def _queue(self, queue_name, cpu, **options):
        self.queues[queue_name] = self._ns.queue(queue_name, flavors={self._flavor: cpu}, **options)

    def _submit(self, manifest):
        job = self._ns.submit(manifest)
        self.jobs[job.name] = job
        return job

    def _start_running(self):
        self._ns.settings(growth="slices")
        sliced = self._submit(elastic("sliced", executors=3)).wait_running(3)
        assert any(map(is_admitted, sliced.slices()))
        self._ns.settings(growth=None)

        assert self._submit(elastic("elastic", executors=3)).wait_running(3).increments()
        self._submit(reserve_max("reserved", 1, 3, conf=WITH_GPU)).wait_running(1)

        cluster = self._submit(spark_cluster("cluster", 2, 1, 6, annotations={ELASTIC: "true"})).wait_running(2)
        cluster.want(3)
        cluster.wait_running(3)

        (executor,) = self._submit(application("resized", 1)).wait_running(1).running()
        ask_to_grow(self._ns.api, executor, cpu=2)
        wait_size(self._ns.api, executor, 2)

    def _start_orphan(self):
        job = self.jobs["orphan"] = _Orphan(self._ns.api, self._ns.create(elastic("orphan", minimum=2)))
        job.wait_running(2)
        # Kueue may finish a Workload that loses its owner. The pods are then uncovered until the next is admitted.
        self._ns.allow_overdraft(job, reported_as=None)
        # The operator's finalizer would remove the pods.
        job.steer(ignore="operator")
        job.patch({"metadata": {"finalizers": None}})
        job.delete("Orphan")
        wait_for(
            lambda: not job.get() and (base := job.base()) and not owners(base) and is_admitted(base),
            "the orphan to hold quota without an owner",
        )

    def _start_checked(self):
        check = Check(self._ns)
        self._queue("checked", 8, **check.required)
        check.approve_until_running(
            self._submit(elastic("checked", executors=2, queue="checked")),
            2,
            labels={"example.com/booking": "b-1"},
            annotations={"example.com/booked-by": "check"},
            nodeSelector={"example.com/booking": "b-1"},
            tolerations=[_toleration("booked")],
        )

    def _start_short_of_room(self):
        self._queue("resizing", 4)
        local = {"spark.master": "local", "spark.driver.cores": 2}
        self._submit(application("driver-only", queue="resizing", conf=local)).wait_running(0)
        resizing = self._submit(application("resizing", 1, queue="resizing")).wait_running(1)
        ask_to_grow(self._ns.api, resizing.running()[0], cpu=3)
        wait_for(lambda: wish(self._ns.api, resizing.running()[0]))

        self._queue("starved", 3)
        starved = self._submit(elastic("starved", executors=4, queue="starved")).wait_running(2, gated=2)
        for job in (resizing, starved):
            wait_for(lambda job=job: any(map(_is_refused, job.increments())), f"an increment of {job.name} to wait")

        self._queue("waiting", 2)
        self._submit(application("waiting", 2, queue="waiting")).wait_pending()
