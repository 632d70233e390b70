"""The ways to get the binary. Each runs `explain` and `serve` outside the checkout."""

import fcntl
import os
import shutil
import tarfile

import pytest
from admin_tools import run
from harness import application
from harness.files import CACHE, ROOT
from harness.process import free_port
from harness.product import NAMESPACE, Replica

EXAMPLE = ROOT / "manifests/examples/elastic.yaml"


def package(*arguments):
    # Two builds must not share a folder at one time.
    with (ROOT / "build/package.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return run(ROOT / "scripts/package", *arguments).stdout.strip()


def explains_and_serves(ns, command, directory, kubeconfig=None):
    with EXAMPLE.open() as example:
        assert "elastic" in run(*command, "explain", "-", stdin=example, cwd=directory).stdout

    ns.queue()
    product = ns.cluster.product
    replica = Replica(ns.cluster.process("packaged"), None, product.webhook_port, free_port())
    flags = {
        "kubeconfig": kubeconfig or product.kubeconfig,
        "namespace": NAMESPACE,
        "bind-address": "127.0.0.1",
        "webhook-port": replica.webhook_port,
        "probe-port": replica.probe_port,
        "shutdown-delay": "0s",
    }
    with product.stopped():
        replica.process.start([*command, "serve", *(f"--{flag}={value}" for flag, value in flags.items())])
        try:
            replica.wait_ready()
            ns.submit(application("etl", 1)).wait_running(1)
        finally:
            assert replica.process.stop() == 0


def test_the_tarball_brings_its_libraries(ns, tmp_path):
    with tarfile.open(package()) as tarball:
        tarball.extractall(tmp_path, filter="data")
    (plugin,) = tmp_path.glob("spark-kueue-*/bin/kubectl-spark_kueue")
    assert str(CACHE) not in run("ldd", plugin.resolve()).stdout
    explains_and_serves(ns, [plugin], tmp_path)


def test_the_images_files_run_in_an_empty_root(ns, tmp_path):
    root = tmp_path / "root"
    if os.geteuid() == 0:
        enter = [shutil.which("chroot"), "--userspec=65532:65532", root]
    else:
        enter = ["unshare", "--map-root-user", f"--root={root}"]
        if run(*enter[:2], "true", check=False).returncode:
            pytest.skip("changing the root needs user namespaces")
    package("--root", root)
    assert sum(file.lstat().st_size for file in root.rglob("*")) < 40 * 2**20

    token = ns.cluster.product.token_file.read_text()
    ns.cluster.control_plane.write_kubeconfig(root / "kubeconfig", {"token": token}).chmod(0o644)
    entry_point = "/usr/local/bin/spark-kueue"
    assert f'ENTRYPOINT ["{entry_point}"]' in (ROOT / "Containerfile").read_text()
    explains_and_serves(ns, [*enter, entry_point], tmp_path, "/kubeconfig")


def test_the_containerfile_passes_hadolint():
    found = run(ROOT / "scripts/find-tool", "hadolint", check=False)
    if found.returncode:
        pytest.skip(found.stderr)
    run(found.stdout.strip(), ROOT / "Containerfile")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_clone_builds_and_installs(ns, tmp_path):
    """It takes seconds, since the compiler cache knows every committed unit by its relative path."""
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    run(clone / "scripts/build")
    run("meson", "install", "-C", clone / "build", "--destdir", tmp_path / "installed")
    shutil.rmtree(clone)
    explains_and_serves(ns, [tmp_path / "installed/usr/local/bin/spark-kueue"], tmp_path)
