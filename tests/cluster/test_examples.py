"""Everything in manifests/examples runs on the queue that is there."""

import pytest
from admin_tools import json_lines, spark_kueue
from harness import ApiError, wait_equal, wait_for
from harness.files import ROOT, read_yaml
from harness.objects import annotations, is_true, name
from harness.other_jobs import KubeflowJob
from harness.space import Queue

EXAMPLES = ROOT / "manifests/examples"
# The mode, the executors that run at first, and the CPUs then held.
JOBS = {
    "fixed": ("fixed", 3, 7),
    "elastic": ("elastic", 1, 2),
    "reserve-max": ("reserve-max", 1, 7),
    "driver-only": ("driver-only", 0, 2),
    "resize": ("elastic", 2, 3),
    "cluster": ("elastic", 2, 5),
}


@pytest.fixture
def queue(ns):
    """The objects without a namespace get names of this test's own."""
    flavor, cluster_queue, local_queue = read_yaml(EXAMPLES / "queue.yaml")
    flavors = cluster_queue["spec"]["resourceGroups"][0]["flavors"]
    assert [entry["name"] for entry in flavors] == [name(flavor)]
    assert local_queue["spec"]["clusterQueue"] == name(cluster_queue)
    own = flavors[0]["name"] = local_queue["spec"]["clusterQueue"] = ns.unique("spark")
    for obj in (flavor, cluster_queue):
        obj["metadata"]["name"] = own
        ns.create(obj)
    local_queue = ns.create(local_queue)
    wait_for(lambda: is_true(ns.api.refresh(local_queue), "Active"))
    return Queue(ns.api, local_queue, cluster_queue)


def submit(ns, example):
    manifest, *others = read_yaml(EXAMPLES / f"{example}.yaml")
    for obj in others:
        ns.create(obj)
    return ns.submit(manifest)


@pytest.mark.parametrize("example", JOBS)
def test_example_runs_without_a_warning(ns, queue, example):
    mode, executors, cpus = JOBS[example]
    job = submit(ns, example)
    assert job.warnings == []
    job.wait_running(executors)
    assert annotations(job.base())["spark-kueue/mode"] == mode
    queue.wait_usage(cpus)
    assert queue.usage("spark-kueue/drivers") == 1


def test_the_example_for_kubeflows_operator_runs_without_a_warning(ns, queue, kubeflow):
    job = KubeflowJob(ns.api, ns.create(*read_yaml(EXAMPLES / "kubeflow.yaml")))
    assert job.warnings == []
    job.wait_running(1)
    queue.wait_usage(2)


def test_doctor_finds_no_risk_in_the_queue(ns, queue):
    findings = json_lines(spark_kueue(ns.cluster, "doctor", "-n", ns.name, "-o", "json"))
    assert [finding["result"] for finding in findings if finding["check"] == "queues"] == ["ok"]


def test_the_resize_role_lets_the_driver_grow_an_executor(ns, queue):
    job = submit(ns, "resize").wait_running(2)
    pod = job.running()[0]
    size = {"memory": str(2 * 2**30)}
    container = {"name": pod["spec"]["containers"][-1]["name"], "resources": {"requests": size, "limits": size}}
    driver = ns.api.as_user(f"system:serviceaccount:{ns.name}:spark")
    with pytest.raises(ApiError, match="queued"):
        driver.patch(pod, {"spec": {"containers": [container]}}, "resize", how="strategic")
    wait_equal(lambda: ns.api.refresh(pod)["spec"]["containers"][-1]["resources"]["requests"]["memory"], "2Gi")
