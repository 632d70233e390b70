"""The snippets of docs/rollout.md, against objects that spark-kueue has changed."""

import copy
import json
import re
import shutil

import pytest
import yaml
from admin_tools import run
from harness import crds, elastic
from harness.files import ROOT, read_yaml
from harness.objects import merged, name
from harness.scenes import preemptor, wait_new_driver

ARGO, FLUX = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/rollout.md").read_text(), re.DOTALL))
TOLERATIONS = {
    "restartConfig": {"restartPolicy": "OnFailure", "maxRestartAttempts": 2},
    "applicationTimeoutConfig": {"driverStartTimeoutMillis": 600000},
}


def differences(wanted, live, path=""):
    """As Argo CD sees them: members that only the live object has do not count."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return [each for key in wanted for each in differences(wanted[key], live.get(key), f"{path}/{key}")]
    if isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        pairs = enumerate(zip(wanted, live, strict=True))
        return [each for index, pair in pairs for each in differences(*pair, f"{path}/{index}")]
    return [] if wanted == live or not (wanted or live) else [path]


def without_ignored(obj):
    obj = copy.deepcopy(obj)
    for rule in ARGO["spec"]["ignoreDifferences"]:
        if (rule["group"], rule["kind"]) != (obj["apiVersion"].partition("/")[0], obj["kind"]):
            continue
        for pointer in rule["jsonPointers"]:
            *steps, last = pointer.split("/")[1:]
            parent = obj
            for step in steps:
                parent = parent[int(step)] if isinstance(parent, list) else parent.get(step, {})
            parent.pop(last, None)
    return obj


def flux_would_change(cluster, wanted):
    flags = ["--server-side", "--force-conflicts", "--field-manager=kustomize-controller", "--dry-run=server"]
    applied = cluster.kubectl("apply", *flags, "-ojson", "-f-", stdin=json.dumps(wanted))
    assert applied.returncode == 0, applied.stderr
    return json.loads(applied.stdout)["spec"] != cluster.api.refresh(wanted)["spec"]


def test_a_job_that_was_evicted_shows_no_drift(ns):
    ns.queue(cpu=3, preempt=True)
    wanted = merged(elastic("etl", spec={"applicationTolerations": TOLERATIONS}), {"metadata": {"namespace": ns.name}})
    job = ns.submit(wanted).wait_running(1)
    first = job.driver()
    urgent = preemptor(ns, 3).wait_running(2)
    wait_new_driver(job, first)
    urgent.finish()
    live = job.wait_running(1).get()

    assert len(differences(wanted, live)) == 2
    assert differences(without_ignored(wanted), without_ignored(live)) == []
    assert not flux_would_change(ns.cluster, wanted)


def test_the_crd_with_our_fields_shows_no_drift(ns, tmp_path):
    ns.submit(elastic("etl"))  # Brings the stock CRDs back, if another test has changed them.
    wanted = crds.stock("SparkApplication")
    if len(wanted["spec"]["versions"]) != 2:
        pytest.skip("the snippets are for the operator's own CRD; set SPARK_OPERATOR_DIR")
    live = ns.api.refresh(wanted)
    assert without_ignored(live)["spec"]["versions"] == without_ignored(wanted)["spec"]["versions"]
    assert flux_would_change(ns.cluster, wanted)

    (tmp_path / "crd.yaml").write_text(yaml.safe_dump(wanted))
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump({"resources": ["crd.yaml"], **FLUX}))
    shutil.copy(ROOT / "manifests/crd-patch.json", tmp_path)
    assert not flux_would_change(ns.cluster, yaml.safe_load(run("kubectl", "kustomize", tmp_path).stdout))


def test_the_install_leaves_out_all_that_the_replicas_fill_in(api, product):
    for wanted in read_yaml(ROOT / "manifests/install.yaml"):
        # Other tests delete the Secret and the Lease, which come back without labels.
        wanted["metadata"].pop("labels", None)
        # The harness has put loopback URLs in the place of the Service.
        found = [path for path in differences(wanted, api.refresh(wanted)) if not path.endswith("Config/service")]
        assert found == [], name(wanted)
