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
_KUEUE = "sigs.k8s.io/kueue/cmd/kueue"


def read_yaml(file):
    with open(file, "rb") as stream:
        return [document for document in yaml.load_all(stream, yaml.CSafeLoader) if document]


def _go(*arguments):
    return subprocess.run(["go", *arguments], cwd=_TOOLS, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def _build_kueue(binary):
    print("==> Building Kueue (once, up to 15 minutes on two cores)", file=sys.stderr)
    packages = set(_go("list", "-deps", _KUEUE).split())
    command = ["go", "build", "-v", "-ldflags=-w", "-o", binary, _KUEUE]
    # Trades the compiler's memory for CPU.
    env = {**os.environ, "GOGC": "400"}
    with subprocess.Popen(command, cwd=_TOOLS, env=env, stderr=subprocess.PIPE, text=True) as build:
        for count, line in enumerate(build.stderr, 1):
            if line.strip() not in packages:
                sys.stderr.write(line)
            elif count % 50 == 0:
                print(f"    {count} of {len(packages)} packages", file=sys.stderr)
    if build.returncode:
        raise RuntimeError("could not build Kueue; set KUEUE_BIN and KUEUE_CONFIG_DIR to use another build")


def _pinned_kueue():
    """Builds the Kueue of tests/tools/go.mod, once for all clones."""
    pin = hashlib.sha256((_TOOLS / "go.mod").read_bytes()).hexdigest()[:12]
    directory = CACHE / f"kueue-{pin}"
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        config = directory / "config"
        if not config.exists():
            _build_kueue(directory / "kueue")
            config.unlink(missing_ok=True)
            config.symlink_to(Path(_go("list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/kueue"), "config"))
    return directory


def kueue_binary():
    return Path(os.environ.get("KUEUE_BIN") or _pinned_kueue() / "kueue").resolve()


def kueue_components():
    """The folder with Kueue's crd/, rbac/ and webhook/."""
    config = Path(os.environ.get("KUEUE_CONFIG_DIR") or _pinned_kueue() / "config")
    return config / "components" if (config / "components").is_dir() else config
