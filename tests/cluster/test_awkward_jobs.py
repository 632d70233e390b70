"""Jobs that have broken other schedulers and operators."""

from harness import application, elastic
from harness.objects import QUEUE, name
from harness.scenes import wait_evicted


def test_a_name_of_63_characters_is_queued_and_grows(ns):
    queue = ns.queue(cpu=4)
    job = ns.submit(elastic("nightly-revenue-rollup-" * 2 + "nightly-revenue-a", 1, executors=5))
    job.wait_running(3, gated=2)
    assert len(job.name) == 63
    assert all(len(name(workload)) <= 63 for workload in job.workloads())
    job.finish()
    queue.wait_usage(0)


def test_executors_that_the_cluster_refuses_time_out_with_a_reason(ns, kueue):
    kueue.restart(waitForPodsReady={"timeout": "3s"})
    quota = {"hard": {"pods": "1"}}
    ns.api.patch(
        ns.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "one-pod"}, "spec": quota}),
        {"status": {**quota, "used": {"pods": "0"}}},
        subresource="status",
    )
    queue = ns.queue()
    job = ns.submit(application("etl", 2))
    job.wait_event("ProbeFailed", "exceeded quota")
    wait_evicted(ns, job, "PodsReadyTimeout")
    queue.wait_usage(0)


def test_a_stored_job_with_a_malformed_template_fails_alone_across_a_restart(ns, product):
    ns.queue()
    containers = [{"name": "spark"}, {"name": "logs", "resources": {"requests": {"cpu": "lots"}}}]
    template = {"executorSpec": {"podTemplateSpec": {"spec": {"containers": containers}}}}
    assert "lots" in ns.refusal(application("bad", 1, spec=template))

    stored = ns.submit(application("stored", 1, queue=None, spec=template, ignore="operator"))
    # The webhooks skip spark-kueue's own writes, so this stores it as if it predated the install.
    past_webhooks = ns.api.as_user("system:serviceaccount:spark-kueue-system:spark-kueue")
    past_webhooks.patch(stored.get(), {"metadata": {"labels": {QUEUE: "batch"}}})
    product.crash()
    ns.submit(application("good", 1)).wait_running(1)
