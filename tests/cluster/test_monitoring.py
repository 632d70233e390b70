"""The alert rules and the dashboard."""

import json
import re

import pytest
import yaml
from admin_tools import CHART, run
from harness import ApiError, elastic, wait_equal
from harness.files import ROOT, read_yaml

ALERTS = CHART / "alerts.yaml"
DASHBOARD = ROOT / "manifests/dashboard.json"
TESTS = ROOT / "tests/cluster/data/alerts_test.yaml"


def queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def rules():
    return read_yaml(ALERTS)[0]["groups"][0]["rules"]


@pytest.fixture(scope="module")
def promtool():
    found = run(ROOT / "scripts/find-tool", "promtool", check=False)
    if found.returncode:
        pytest.skip(found.stderr)
    return found.stdout.strip()


def test_each_alert_fires_when_it_should(promtool):
    assert [test["name"] for test in read_yaml(TESTS)[0]["tests"]] == [rule["alert"] for rule in rules()]
    run(promtool, "test", "rules", TESTS)


def test_the_dashboards_queries_parse(promtool, tmp_path):
    records = [{"record": f"q{i}", "expr": q.replace("$__rate_interval", "5m")} for i, q in enumerate(queries())]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": records}]}))
    run(promtool, "check", "rules", tmp_path / "rules.yaml")


def test_every_named_metric_and_label_is_served(ns, product):
    ns.queue()
    job = ns.submit(elastic("etl", executors=2)).wait_running(2)
    pod = job.running()[0]
    size = {"requests": {"memory": "2Gi"}, "limits": {"memory": "2Gi"}}
    with pytest.raises(ApiError, match="queued"):
        containers = [{"name": pod["spec"]["containers"][-1]["name"], "resources": size}]
        ns.api.patch(pod, {"spec": {"containers": containers}}, "resize", how="strategic")

    named = set()
    for query in [*queries(), *(rule["expr"] for rule in rules())]:
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        labels = [*grouped, *re.findall(r"(\w+)=", query)]
        for metric in re.findall(r"spark_kueue_\w+", query):
            named |= {(metric, ""), *((metric, f"{label}=") for label in labels)}

    def unserved():
        series = [line for line in product.get("/metrics")[1].splitlines() if not line.startswith("#")]
        return [
            (metric, label)
            for metric, label in sorted(named)
            if not any(re.match(rf"{metric}\b", line) and label in line for line in series)
        ]

    wait_equal(unserved, [])

    served = set(re.findall(r"^# TYPE spark_kueue_(\w+)", product.get("/metrics")[1], re.MULTILINE))
    documented = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE))
    assert served - documented == set()
