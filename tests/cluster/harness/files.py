"""Where the harness finds the project, its tools and the operator's reference files."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(
    os.environ.get("SPARK_KUEUE_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spark-kueue")
)
BINARY = Path(os.environ.get("SPARK_KUEUE_BIN") or ROOT / "build/spark-kueue").resolve()
# The Spark operator's own crds/ and examples/. They need not be there.
UPSTREAM = Path(os.environ.get("SPARK_OPERATOR_DIR") or ROOT.parent / "shared/upstream/operator-1.0.0")
_TOOLS = ROOT / "tests/tools"


def read_yaml(file):
    with open(file, "rb") as stream:
        return [document for document in yaml.load_all(stream, yaml.CSafeLoader) if document]


def _go(module, *arguments):
    return subprocess.run(["go", *arguments], cwd=module, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def _build(module, package, binary):
    print(f"==> Building {package} (once, up to 15 minutes on two cores)", file=sys.stderr)
    packages = set(_go(module, "list", "-deps", package).split())
    command = ["go", "build", "-v", "-ldflags=-w", "-o", binary, package]
    # Trades the compiler's memory for CPU.
    env = {**os.environ, "GOGC": "400"}
    with subprocess.Popen(command, cwd=module, env=env, stderr=subprocess.PIPE, text=True) as build:
        for count, line in enumerate(build.stderr, 1):
            if line.strip() not in packages:
                sys.stderr.write(line)
            elif count % 50 == 0:
                print(f"    {count} of {len(packages)} packages", file=sys.stderr)
    if build.returncode:
        raise RuntimeError(f"could not build {package}; docs/testing.md says how to use another build")


def _pinned(module, project, program):
    """Builds the tool that `module` pins, once for all clones. Returns the folder with it and its config/."""
    pin = hashlib.sha256((module / "go.mod").read_bytes()).hexdigest()[:12]
    directory = CACHE / f"{program}-{pin}"
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        config = directory / "config"
        if not config.exists():
            _build(module, f"{project}/cmd/{program}", directory / program)
            config.unlink(missing_ok=True)
            config.symlink_to(Path(_go(module, "list", "-m", "-f", "{{.Dir}}", project), "config"))
    return directory


def _pinned_kueue():
    return _pinned(_TOOLS, "sigs.k8s.io/kueue", "kueue")


def kubeflow_folder():
    """It holds the program `operator`, and the operator's config/."""
    given = os.environ.get("KUBEFLOW_OPERATOR_DIR")
    return Path(given or _pinned(_TOOLS / "kubeflow", "github.com/kubeflow/spark-operator/v2", "operator"))


def kueue_binary():
    return Path(os.environ.get("KUEUE_BIN") or _pinned_kueue() / "kueue").resolve()


def kueue_components():
    """The folder with Kueue's crd/, rbac/ and webhook/."""
    config = Path(os.environ.get("KUEUE_CONFIG_DIR") or _pinned_kueue() / "config")
    return config / "components" if (config / "components").is_dir() else config
