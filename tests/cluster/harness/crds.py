"""The Spark operator's CRDs: the real ones if they are at hand, else small ones that prune alike."""

import contextlib

from . import specs
from .api import path
from .files import UPSTREAM, read_yaml
from .objects import is_true, merged
from .waiting import wait_equal, wait_for

NAMES = {kind: f"{kind.lower()}s.spark.apache.org" for kind in ("SparkApplication", "SparkCluster")}
_STRING = {"type": "string"}
_ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_SPEC_FIELDS = {
    "SparkApplication": {
        **dict.fromkeys(
            ("mainClass", "jars", "pyFiles", "sparkRFiles", "files", "deploymentMode", "proxyUser"), _STRING
        ),
        **dict.fromkeys(("applicationTolerations", "driverSpec", "executorSpec"), _ANY),
        "driverArgs": {"type": "array", "items": _STRING},
    },
    "SparkCluster": dict.fromkeys(("clusterTolerations", "masterSpec", "workerSpec"), _ANY),
}


def _small(kind):
    conf = {"type": "object", "additionalProperties": _STRING}
    spec = {**_SPEC_FIELDS[kind], "sparkConf": conf, "runtimeVersions": _ANY}
    status = ("currentState", "stateTransitionHistory", "currentAttemptSummary", "previousAttemptSummary")
    properties = {
        "spec": {"type": "object", "properties": spec, "required": ["runtimeVersions"]},
        "status": {"type": "object", "properties": dict.fromkeys(status, _ANY)},
    }
    state = {"name": "Current State", "type": "string", "jsonPath": ".status.currentState.currentStateSummary"}
    versions = [
        {
            "name": version,
            "served": True,
            "storage": version == "v1",
            "subresources": {"status": {}},
            "additionalPrinterColumns": [state],
            "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
        }
        for version in ("v1beta1", "v1")
    ]
    short_name = "sparkapp" if kind == "SparkApplication" else "sparkcluster"
    names = {"kind": kind, "plural": f"{kind.lower()}s", "singular": kind.lower(), "shortNames": [short_name]}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {"name": NAMES[kind]},
        "spec": {"group": "spark.apache.org", "scope": "Namespaced", "names": names, "versions": versions},
    }


def stock(kind):
    """The CRD as operator 1.0.0 installs it."""
    file = UPSTREAM / "crds" / f"{NAMES[kind]}-v1.yaml"
    return read_yaml(file)[0] if file.exists() else _small(kind)


def install(api, definitions):
    for crd in [api.create(definition) for definition in definitions]:
        wait_for(lambda crd=crd: is_true(api.refresh(crd), "Established"), "a CRD to be established")


@contextlib.contextmanager
def _until_old_watches_end(api):
    """Watches outlive a change to their CRD by a second, and prune by the old schema meanwhile."""
    with contextlib.ExitStack() as stack:
        watches = []
        for kind in NAMES:
            connection = stack.enter_context(contextlib.closing(api.connect()))
            watches.append(api.send(connection, "GET", path(kind, "default"), watch="true"))
        yield
        for watch in watches:
            watch.read()


def set_suspend_field(api, present):
    """Adds or removes `spec.suspend`, which the CRDs of operator 1.1 have."""
    field = "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/suspend"
    change = {"op": "add", "path": field, "value": {"type": "boolean"}} if present else {"op": "remove", "path": field}
    with _until_old_watches_end(api):
        for crd_name in NAMES.values():
            api.patch({"kind": "CustomResourceDefinition", "metadata": {"name": crd_name}}, [change])
    for job in (specs.application("probe", queue=None), specs.spark_cluster("probe", queue=None)):
        probe = merged(job, {"metadata": {"namespace": "default"}, "spec": {"suspend": True}})
        wait_equal(lambda probe=probe: "suspend" in api.create(probe, dry_run=True)["spec"], present)
