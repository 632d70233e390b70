"""Topology-aware scheduling, on Node objects that no kubelet stands behind."""

from collections import Counter

import pytest
from harness import application, elastic, spark_cluster, stays, wait_equal
from harness.objects import annotations, dig, gates, is_gated, labels, name, with_condition
from harness.scenes import each_kind_of_job, selector, wait_evicted, wait_new_driver

HOST = "kubernetes.io/hostname"
RACK = "example.com/rack"
PREFIX = "kueue.x-k8s.io/podset-"


def topology_queue(ns, levels=(RACK, HOST), **racks):
    """A queue with one flavor, over racks given as the CPUs of each of their nodes."""
    for rack, sizes in racks.items():
        for number, cpu in enumerate(sizes):
            host = ns.unique(f"{rack}-{number}")
            metadata = {"name": host, "labels": {"pool": ns.name, RACK: rack, HOST: host}}
            room = {"cpu": str(cpu), "memory": "64Gi", "pods": "110"}
            status = {"capacity": room, "allocatable": room, "conditions": with_condition({}, "Ready", True)}
            ns.create({"kind": "Node", "metadata": metadata, "status": status})
    spec = {"levels": [{"nodeLabel": level} for level in levels]}
    topology = ns.create({"kind": "Topology", "metadata": {"name": ns.unique("racks")}, "spec": spec})
    return ns.queue(flavors={ns.flavor("racks", nodeLabels={"pool": ns.name}, topologyName=name(topology)): 100})


def asking(**wishes):
    """The conf that puts these pod set annotations on the executors."""
    return {f"spark.kubernetes.executor.annotation.{PREFIX}{key.replace('_', '-')}": v for key, v in wishes.items()}


def racks_of(ns, pods):
    return Counter(labels(ns.api.get("Node", pod["spec"]["nodeName"]))[RACK] for pod in pods)


@each_kind_of_job
def test_in_a_queue_with_only_topology_flavors_kueue_places_every_pod(ns, make):
    topology_queue(ns, a=[1, 1], b=[1])
    job = ns.submit(make("etl")).wait_running(2)
    assert len({selector(pod)[HOST] for pod in job.pods()}) == 3
    assert {annotations(pod)[PREFIX + "unconstrained-topology"] for pod in job.pods()} == {"true"}
    left_to_kueue = {name(pod) for pod in ns.history("Pod") if gates(pod) == ["kueue.x-k8s.io/topology"]}
    assert left_to_kueue == set(map(name, job.pods()))


def test_running_pods_count_against_their_nodes_once(ns):
    topology_queue(ns, a=[6])
    first = ns.submit(application("first", 2)).wait_running(2)
    ns.submit(application("second", 2)).wait_running(2)
    third = ns.submit(application("third", 2))
    third.wait_event("Waiting", "topology")
    first.finish()
    third.wait_running(2)


@pytest.mark.parametrize("levels", [(RACK, HOST), (RACK,)], ids=["down to nodes", "racks only"])
def test_a_required_rack_holds_all_executors_even_those_of_growth(ns, levels):
    topology_queue(ns, levels, a=[2, 2], b=[2, 2])
    conf = {**asking(required_topology=RACK), f"spark.kubernetes.driver.node.selector.{RACK}": "a"}
    job = ns.submit(elastic("etl", 4, executors=6, conf=conf)).wait_running(4, gated=2)
    job.wait_event("ExecutorsWaiting")
    stays(lambda: len(job.released()) == 4, 1)
    assert racks_of(ns, job.running()) == {"b": 4}


def test_growth_fills_the_required_rack_and_gives_it_back(ns):
    ns.settings(linger="0", incrementSize=2)
    queue = topology_queue(ns, a=[1], b=[2, 2], c=[1, 1])
    conf = {**asking(required_topology=RACK), f"spark.kubernetes.driver.node.selector.{RACK}": "a"}
    job = ns.submit(elastic("etl", 3, executors=5, conf=conf)).wait_running(4, gated=1)
    assert racks_of(ns, job.running()) == {"b": 4}
    job.finish()
    queue.wait_usage(0)


def test_room_that_growth_gave_back_can_be_placed_on_again(ns):
    ns.settings(linger="0")
    topology_queue(ns, a=[6])
    job = ns.submit(elastic("etl", executors=5)).wait_running(5)
    job.want(1)
    job.wait_running(1)
    ns.submit(application("next", 3)).wait_running(3)


def test_a_job_that_fits_no_single_rack_waits_unless_the_rack_is_only_preferred(ns):
    topology_queue(ns, a=[2], b=[2])
    strict = ns.submit(application("strict", 3, conf=asking(required_topology=RACK)))
    strict.wait_event("Waiting", "topology")
    relaxed = ns.submit(application("relaxed", 3, conf=asking(preferred_topology=RACK))).wait_running(3)
    assert racks_of(ns, relaxed.pods()) == {"a": 2, "b": 2}
    assert is_gated(strict.driver())


def test_slices_of_a_pod_set_stay_together(ns):
    topology_queue(ns, a=[3], b=[3], c=[1])
    conf = {**asking(slice_required_topology=RACK, slice_size=2), f"spark.kubernetes.driver.node.selector.{RACK}": "c"}
    job = ns.submit(application("etl", 4, conf=conf)).wait_running(4)
    assert racks_of(ns, job.executors()) == {"a": 2, "b": 2}


def test_a_group_keeps_the_driver_with_its_executors(ns):
    topology_queue(ns, a=[1], b=[2], c=[3])
    conf = asking(required_topology=RACK, group_name="all")
    conf |= {key.replace(".executor.", ".driver."): value for key, value in conf.items()}
    job = ns.submit(application("etl", 2, conf=conf)).wait_running(2)
    assert racks_of(ns, job.pods()) == {"c": 3}


def test_workers_of_a_cluster_can_require_a_rack(ns):
    topology_queue(ns, a=[2], b=[2, 2])
    template = {"metadata": {"annotations": {PREFIX + "required-topology": RACK}}}
    job = ns.submit(spark_cluster("shared", 3, spec={"workerSpec": {"statefulSetSpec": {"template": template}}}))
    assert racks_of(ns, job.wait_running(3).executors()) == {"b": 3}
    assert dig(job.base()["spec"]["podSets"][1], "topologyRequest", "required") == RACK


def test_a_replacement_executor_takes_the_place_of_the_one_that_failed(ns):
    topology_queue(ns, a=[1, 1, 1])
    job = ns.submit(application("etl", 2)).wait_running(2)
    failed = job.executors()[0]
    ns.steer(failed, exit=1)
    wait_equal(lambda: name(failed) in map(name, job.running()), False)
    job.wait_running(2)
    assert selector(failed)[HOST] in {selector(pod)[HOST] for pod in job.running()}


@pytest.mark.parametrize(
    ("wishes", "named"),
    [
        ({"required_topology": RACK, "preferred_topology": RACK}, "preferred-topology"),
        ({"slice_required_topology": RACK}, "slice-size"),
    ],
    ids=["two levels", "slices without a size"],
)
def test_annotations_that_kueue_refuses_on_a_job_are_refused(ns, wishes, named):
    assert named in ns.refusal(application("etl", 2, conf=asking(**wishes)))


def test_a_job_whose_node_fails_with_no_other_to_take_its_place_is_evicted_and_requeued(ns):
    topology_queue(ns, a=[1, 1, 1])
    job = ns.submit(application("etl", 2, restart="OnFailure")).wait_running(2)
    driver = job.driver()
    node = ns.api.get("Node", job.executors()[0]["spec"]["nodeName"])
    ns.api.delete(node)
    wait_evicted(ns, job, "NodeFailures")
    wait_new_driver(job, driver)

    ns.create({**node, "metadata": {"name": name(node), "labels": labels(node)}})
    job.wait_running(2)
