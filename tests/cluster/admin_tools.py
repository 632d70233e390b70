"""Running the admin's commands against a test cluster."""

import contextlib
import json
import subprocess

from harness import wait_for
from harness.files import BINARY, ROOT

CHART = ROOT / "manifests/chart"


def run(*command, check=True, **options):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 3600, **options}
    result = subprocess.run([str(word) for word in command], check=False, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def spark_kueue(cluster, *arguments, kubeconfig=None, check=True):
    return run(BINARY, *arguments, f"--kubeconfig={kubeconfig or cluster.kubeconfig}", check=check)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def kubeconfig_of(cluster, namespace, account):
    file = cluster.directory / f"{namespace}-{account}.kubeconfig"
    return cluster.control_plane.write_kubeconfig(file, {"token": cluster.api.token_for(namespace, account)})


@contextlib.contextmanager
def in_background(output, *command):
    """Yields the process, and kills it afterwards. It writes to the file `output`."""
    with output.open("w") as file:
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_for_text(file, text):
    wait_for(lambda: text in file.read_text(), f"{text!r} in {file}")
