"""Devices are quota like any other."""

from harness import application, stays
from harness.objects import is_gated

GPU = "nvidia.com/gpu"
CONF = {
    "spark.executor.resource.gpu.amount": 2,
    "spark.executor.resource.gpu.vendor": "nvidia.com",
    "spark.executor.resource.gpu.discoveryScript": "/opt/spark/find-gpus.sh",
    "spark.task.resource.gpu.amount": 2,
}


def test_a_gpu_application_waits_until_the_queue_has_the_devices(ns):
    queue = ns.queue(cpu=16, resources={GPU: 3})
    job = ns.submit(application("train", 2, conf=CONF))
    job.wait_event("Waiting", GPU)
    ns.submit(application("no-gpu", 1)).wait_running(1)
    stays(lambda: is_gated(job.driver()), 1)

    queue.set_quota(4, GPU)
    job.wait_running(2)
    queue.wait_usage(4, GPU)

    job.finish()
    queue.wait_usage(0, GPU)
