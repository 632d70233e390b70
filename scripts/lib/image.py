"""Packs a root file system as an OCI image archive, with the settings of the Containerfile's last stage."""

import argparse
import gzip
import hashlib
import io
import json
import platform
import tarfile
from pathlib import Path

MEDIA = "application/vnd.oci.image."
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def layer_of(root: Path) -> bytes:
    """The same files give the same bytes, whoever packs them and when."""

    def normalize(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, mode=mode, deep=False)

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for top in sorted(root.iterdir()):
            archive.add(top, top.name, filter=normalize)
    return packed.getvalue()


def settings_of(containerfile: str) -> dict[str, object]:
    lines = containerfile.rpartition("\nFROM ")[2].splitlines()[1:]
    given = dict(line.split(" ", 1) for line in lines if line)
    return {
        "User": given["USER"],
        "ExposedPorts": {f"{port}/tcp": {} for port in given["EXPOSE"].split()},
        "Entrypoint": json.loads(given["ENTRYPOINT"]),
        "Cmd": json.loads(given["CMD"]),
    }


def layout(layer: bytes, settings: dict[str, object], version: str, architecture: str) -> dict[str, bytes]:
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def store(media_type: str, data: bytes) -> dict[str, object]:
        files["blobs/" + digest(data).replace(":", "/")] = data
        return {"mediaType": MEDIA + media_type, "digest": digest(data), "size": len(data)}

    target = {"os": "linux", "architecture": ARCHITECTURES[architecture]}
    config = {**target, "config": settings, "rootfs": {"type": "layers", "diff_ids": [digest(layer)]}}
    manifest = {
        "schemaVersion": 2,
        "mediaType": MEDIA + "manifest.v1+json",
        "config": store("config.v1+json", json.dumps(config).encode()),
        "layers": [store("layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
    }
    entry = {
        **store("manifest.v1+json", json.dumps(manifest).encode()),
        "platform": target,
        "annotations": {"org.opencontainers.image.ref.name": version},
    }
    return {**files, "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--containerfile", type=Path, required=True)
    parser.add_argument("--version", required=True)
    parser.add_argument("--architecture", choices=ARCHITECTURES, default=platform.machine())
    parser.add_argument("archive", type=Path)
    arguments = parser.parse_args()
    settings = settings_of(arguments.containerfile.read_text())
    files = layout(layer_of(arguments.root), settings, arguments.version, arguments.architecture)
    with tarfile.open(arguments.archive, "w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main()
