"""Fixtures of the cluster tests. Each pytest process has one cluster and runs one test at a time."""

import contextlib
import shutil

import pytest
from harness import Cluster, Space
from harness.by_hand import Hand
from harness.files import BINARY
from harness.kubeflow import Operator

FAILED = pytest.StashKey[bool]()
SPACES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="how often the fault run kills spark-kueue (at least 2)")
    parser.addoption("--seed", type=int, default=1, help="the seed of the fault run")
    parser.addoption("--long", action="store_true", help="run the tests that are marked long, too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call":
        item.stash[FAILED] = True
        for space in item.stash.get(SPACES, []):
            # The test may have failed with the API server down.
            with contextlib.suppress(Exception):
                log = [line for line in space.cluster.product.process.log().splitlines() if space.name in line]
                report.sections.append((f"spark-kueue's log, in {space.cluster.directory}", "\n".join(log[-30:])))
                report.sections.append((f"namespace {space.name}", space.describe()))
    return report


def _start(directory, **options):
    if options.get("product", True) and not BINARY.exists():
        pytest.exit(f"{BINARY} is missing; run scripts/build")
    if not shutil.which("kube-apiserver"):
        pytest.exit("kube-apiserver is not on the path; run `source scripts/lib/env.sh`")
    return Cluster.create(directory, **options).watch()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with _start(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def private_cluster(tmp_path):
    """Starts a cluster for this test alone: `private_cluster()` or `private_cluster(product=False)`."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(_start(tmp_path / "cluster", **options))


@pytest.fixture
def new_space(request, private_cluster):
    """Makes audited namespaces, in the shared cluster unless given a private one."""
    spaces = request.node.stash[SPACES] = []

    def make(cluster=None, **options):
        spaces.append(Space(cluster or request.getfixturevalue("cluster"), **options))
        return spaces[-1]

    yield make
    clusters = {space.cluster for space in spaces}
    with contextlib.ExitStack() as stack:
        for used in clusters:
            stack.callback(lambda used=used: used.kueue.changes and used.kueue.restart())
        for space in spaces:
            stack.callback(space.close, passed=not request.node.stash.get(FAILED, False))
        for used in clusters:
            stack.callback(used.recover)


@pytest.fixture
def ns(cluster, new_space):
    """This test's namespace."""
    return new_space(cluster)


@pytest.fixture(scope="module")
def kubeflow(cluster):
    """Kubeflow's operator, installed beside the running spark-kueue for the tests of one file."""
    with Operator(cluster) as operator:
        yield operator


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def hand(ns):
    """Turns the stand-ins off in `ns`, so that the test plays their parts."""
    ns.steer(ignore="operator,driver,kubelet")
    return Hand(ns.api)


@pytest.fixture
def product(ns):
    """spark-kueue. After the test it is one running replica with the usual flags again."""
    return ns.cluster.product


@pytest.fixture
def kueue(ns):
    """Kueue. `kueue.restart(waitForPodsReady={...})` lasts until the end of the test."""
    return ns.cluster.kueue
