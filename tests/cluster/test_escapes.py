"""Pods that could start outside quota: those born in an outage, and executors that lack our label."""

import pytest
import yaml
from admin_tools import CHART, run, spark_kueue
from harness import ApiError, application, elastic, spark_cluster, wait_equal, wait_for
from harness.by_hand import Hand
from harness.kueue import UNSEEN_BY_KUEUE
from harness.objects import APP_NAME, GATE, KUEUE_GATE, QUEUED, SUSPENDING_PARENT, gates, is_gated, is_released, labels
from harness.product import NAMESPACE
from harness.resizing import resize_patch, size


def test_pods_born_in_an_outage_wait_and_are_ours_even_beside_a_default_queue(ns, product):
    queue = ns.queue("default", cpu=8)
    running = ns.submit(elastic("running", queue="default")).wait_running(1)
    cluster = ns.submit(spark_cluster("cluster", 1, 1, 4, queue="default")).wait_running(1)
    late = ns.submit(application("late", 1, queue="default", ignore="operator"))
    with product.stopped():
        running.want(2)
        cluster.want(2)
        late.steer(ignore=None)
        running.wait_running(1, gated=1)
        cluster.wait_running(1, gated=1)
        driver = late.wait_driver()
        assert KUEUE_GATE in gates(driver)
        assert "kueue.x-k8s.io/managed" not in labels(driver)
        for edit in ({"spec": {"schedulingGates": None}}, {"metadata": {"annotations": {SUSPENDING_PARENT: None}}}):
            with pytest.raises(ApiError, match="ValidatingAdmissionPolicy"):
                ns.api.patch(driver, edit)
    running.wait_running(2)
    cluster.wait_running(2)
    late.wait_running(1)
    queue.wait_usage(8)
    assert all("spark-kueue/part" in labels(workload) for workload in ns.list("Workload"))


def test_no_pod_grows_in_an_outage(ns, product):
    ns.queue(cpu=2)
    (pod,) = ns.submit(elastic("etl")).wait_running(1).running()
    with product.stopped(), pytest.raises(ApiError, match="failed calling webhook"):
        ns.api.patch(pod, resize_patch(pod, {"cpu": 3}), "resize", "strategic")
    assert size(ns.api, pod) == 1


def test_a_driver_whose_job_kueue_has_never_cached_is_accepted(ns, hand):
    job = ns.submit(application("etl", 1))
    unknown = {"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "name": "new", "uid": "new"}
    assert is_gated(hand.create_driver(job, changes={"metadata": {"ownerReferences": [unknown]}}))


def test_where_the_api_server_has_mutating_policies_they_gate_pods_without_kueue(private_cluster, new_space):
    cluster = private_cluster()
    group = "admissionregistration.k8s.io/v1beta1"
    cluster.control_plane.restart_api_server(
        "--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={group}=true"
    )
    options = ("--kube-version=1.34.0", f"--api-versions={group}/MutatingAdmissionPolicy")
    rendered = run("helm", "template", "x", CHART, "-n", NAMESPACE, *options, "-s", "templates/gate-policy.yaml").stdout
    policies = [cluster.api.create(obj) for obj in yaml.safe_load_all(rendered)]
    cluster.product.restart()

    ns = new_space(cluster, labels={UNSEEN_BY_KUEUE: ""})
    ns.queue()
    job = ns.submit(elastic("etl")).wait_running(1)
    spec = {"containers": [{"name": "main", "image": "any"}], "schedulingGates": [{"name": "example.com/theirs"}]}
    probe = {"kind": "Pod", "metadata": {"name": "probe", "labels": {QUEUED: "true"}}, "spec": spec}
    with cluster.product.stopped():
        wait_for(lambda: {GATE, "example.com/theirs"} <= set(gates(ns.create(probe, dry_run=True))))
        job.want(3)
        job.wait_running(1, gated=2)
    job.wait_running(3)

    ns.allow_overdraft(job, reported_as=None)
    spark_kueue(cluster, "uninstall", "--drain-only")
    assert not any(map(cluster.api.refresh, policies))
    job.want(4)
    job.wait_running(4).delete()


def without(*keys):
    return {"metadata": {"labels": dict.fromkeys(keys), "annotations": {SUSPENDING_PARENT: None}}}


@pytest.mark.parametrize("missing", [[QUEUED], [QUEUED, APP_NAME]], ids=["our-label", "every-label"])
def test_an_executor_of_a_queued_driver_waits_for_quota_without_our_label(ns, hand, missing):
    queue = ns.queue(cpu=4)
    job = ns.submit(elastic("etl"))
    driver = hand.run(hand.create_driver(job))
    assert all(map(is_gated, hand.create_executors(driver, 6, changes=without(*missing))))
    wait_equal(lambda: (len(job.released()), len(job.gated())), (3, 3))
    queue.wait_usage(4)


@pytest.mark.parametrize("missing", [[QUEUED], [QUEUED, APP_NAME]], ids=["our-label", "every-label"])
def test_one_that_got_past_us_too_is_charged_or_removed(ns, product, missing):
    ns.settings(overdraftDeadline="2s")
    ns.steer(ignore="driver")
    queue = ns.queue(cpu=4)
    job = ns.submit(elastic("etl")).wait_running(0)
    ns.allow_overdraft(job)
    with product.stopped():
        assert all(map(is_released, Hand(ns.api).create_executors(job.driver(), 6, changes=without(*missing))))
    wait_equal(lambda: [QUEUED in labels(pod) for pod in ns.list("Pod")], [True] * 4)
    queue.wait_usage(4)
