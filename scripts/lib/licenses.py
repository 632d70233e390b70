"""Gathers the licenses of the conda packages that go into a build of spark-kueue."""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

# Compiled into the binary, so no shared library gives them away.
BUILT_IN = {"cli11", "cpp-httplib", "libboost-headers", "nlohmann_json", "rapidjson", "yaml"}


@dataclass
class Package:
    name: str
    version: str
    license: str
    files: set[Path]
    unpacked: Path


def installed(prefix: Path) -> list[Package]:
    records = (json.loads(file.read_text()) for file in sorted(prefix.glob("conda-meta/*.json")))
    return [
        Package(
            name=record["name"],
            version=record["version"],
            license=record.get("license", ""),
            files={prefix / file for file in record["files"]},
            unpacked=Path(record.get("extracted_package_dir") or record["link"]["source"]),
        )
        for record in records
    ]


def texts(package: Package) -> list[Path]:
    """Most packages leave them in the installer's cache, and GCC's install them."""
    cached = (package.unpacked / "info/licenses").rglob("*")
    return [file for file in (*cached, *package.files) if "licenses" in file.parts and file.is_file()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="the conda environment")
    parser.add_argument("--into", type=Path, required=True)
    parser.add_argument("libraries", type=Path, nargs="*", help="the shared libraries that are shipped")
    arguments = parser.parse_args()
    shipped = {library.resolve() for library in arguments.libraries}

    index = []
    for package in installed(arguments.prefix.resolve()):
        if package.name not in BUILT_IN and shipped.isdisjoint(package.files):
            continue
        found = texts(package)
        if not found:
            sys.exit(
                f"error: the license of {package.name} is no longer in {package.unpacked}; "
                f"remove {arguments.prefix} to have it installed again"
            )
        folder = arguments.into / package.name
        folder.mkdir(parents=True, exist_ok=True)
        for file in found:
            shutil.copyfile(file, folder / file.name)
        index.append(f"{package.name} {package.version}: {package.license}\n")
    (arguments.into / "README").write_text("".join(index))


if __name__ == "__main__":
    main()
