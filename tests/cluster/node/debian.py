"""Debian's packages, unpacked into the cache and never installed on this machine."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.files import CACHE


def unpacked(*packages):
    """A root file system with these packages and all that they depend on."""
    root = CACHE / f"debian-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:12]}"
    if root.exists():
        return root
    if not shutil.which("apt-get"):
        raise RuntimeError("the node's packages come from apt-get; run this on Debian 12")
    with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
        work = Path(temporary)
        for folder in ("archives/partial", "lists/partial", "root"):
            (work / folder).mkdir(parents=True)
        (work / "status").touch()
        options = {
            "Dir::State::status": work / "status",
            "Dir::State::lists": work / "lists",
            "Dir::Cache": work,
            "Debug::NoLocking": 1,
            "APT::Sandbox::User": "root",
        }
        apt = ["apt-get", "--quiet=2", *(f"-o{key}={value}" for key, value in options.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *packages], check=True)
        for package in (work / "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, work / "root"], check=True)
        (work / "root").rename(root)
    return root


def command(root, program):
    """Runs a program of `root` on that root's own libraries."""
    libraries = [root / "lib/x86_64-linux-gnu", root / "usr/lib/x86_64-linux-gnu"]
    loader = libraries[0] / "ld-linux-x86-64.so.2"
    return [loader, "--library-path", os.pathsep.join(map(str, libraries)), root / program]
