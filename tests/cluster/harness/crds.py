"""The Spark operator's CRDs: the real ones if they are at hand, else small ones that prune alike."""

import contextlib

from . import specs
from .api import ApiError, path
from .files import UPSTREAM, read_yaml
from .objects import is_true, merged, owner_reference
from .waiting import wait_for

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


def _probe(kind):
    make = specs.application if kind == "SparkApplication" else specs.spark_cluster
    return merged(make("probe", queue=None, ignore="operator"), {"metadata": {"namespace": "default"}})


def wait_until_kueue_sees(api, kinds=NAMES):
    """Kueue's pod webhook refuses a pod whose controller is missing from its cache."""

    def accepts(job):
        metadata = {"name": "probe", "namespace": "default", "ownerReferences": [owner_reference(job, controller=True)]}
        pod = {"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "main", "image": "none"}]}}
        try:
            return api.create(pod, dry_run=True)
        except ApiError as error:
            raise AssertionError(error.message) from error

    for kind in kinds:
        job = api.create(_probe(kind))
        try:
            wait_for(lambda job=job: accepts(job), f"Kueue to see a new {kind}")
        finally:
            api.delete(job)


@contextlib.contextmanager
def changing(api, kinds):
    """A change to a CRD ends its watches a moment later. Waits until that is over."""
    with contextlib.ExitStack() as stack:

        def open_watch(kind):
            connection = stack.enter_context(contextlib.closing(api.connect()))
            response = api.send(connection, "GET", path(kind, "default"), watch="true")
            # The API server answers 429 until its cache of the kind is filled.
            assert response.status == 200, response.status
            return response

        watches = [wait_for(lambda kind=kind: open_watch(kind), f"a watch on {kind}") for kind in kinds]
        yield
        for kind, watch in zip(kinds, watches, strict=True):
            try:
                watch.read()
            except TimeoutError:
                raise AssertionError(f"the CRD of {kind} was not changed") from None
    wait_until_kueue_sees(api, kinds)


def _keeps_suspend(api, kind):
    return "suspend" in api.create(merged(_probe(kind), {"spec": {"suspend": True}}), dry_run=True)["spec"]


def _state_lists(schema, at):
    """Where the schema lists the operator's states."""
    for key, value in schema.items():
        if key == "currentStateSummary" and "enum" in value:
            yield f"{at}/{key}/enum", value["enum"]
        elif isinstance(value, dict):
            yield from _state_lists(value, f"{at}/{key}")


def _suspension_patch(crd, present):
    at = "/spec/versions/1/schema/openAPIV3Schema/properties"
    field = f"{at}/spec/properties/suspend"
    patch = [{"op": "add", "path": field, "value": {"type": "boolean"}} if present else {"op": "remove", "path": field}]
    for where, states in _state_lists(crd["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"], at):
        others = [state for state in states if state != "Suspended"]
        patch.append({"op": "add", "path": where, "value": [*others, "Suspended"] if present else others})
    return patch


def set_suspend_field(api, present):
    """Adds or removes `spec.suspend` and the state Suspended, which the CRDs of operator 1.1 have."""
    kinds = [kind for kind in NAMES if _keeps_suspend(api, kind) != present]
    with changing(api, kinds):
        for kind in kinds:
            crd = api.get("CustomResourceDefinition", NAMES[kind])
            api.patch(crd, _suspension_patch(crd, present))
    wait_for(lambda: all(_keeps_suspend(api, kind) == present for kind in kinds), "the CRDs to change")
