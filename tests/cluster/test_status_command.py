"""`spark-kueue status`."""

import os

from admin_tools import in_background, json_lines, kubeconfig_of, run, spark_kueue, wait_for_text
from harness import application, elastic, spark_cluster, wait_equal, wait_for
from harness.files import BINARY


def status(ns, *arguments, **options):
    return spark_kueue(ns.cluster, "status", "-n", ns.name, *arguments, **options)


def rows(ns, *arguments, **options):
    return {row["name"]: row for row in json_lines(status(ns, "-o", "json", *arguments, **options))}


def test_says_what_each_job_wants_holds_and_waits_for(ns):
    queue = ns.queue(cpu=4)
    ns.submit(elastic("etl", executors=5)).wait_running(3, gated=2)
    ns.submit(application("report", 1)).wait_pending()
    ns.submit(spark_cluster("standalone", queue="nowhere")).wait_base()
    ns.submit(application("free", 1, queue=None)).wait_running(1)

    wait_for(lambda: "insufficient" in rows(ns)["etl"]["why"])
    queue.wait_usage(4)
    found = rows(ns)
    held = {"cpu": "4", "memory": "5632Mi"}
    assert {**found["etl"], "why": ""} == {
        "kind": "SparkApplication",
        "namespace": ns.name,
        "name": "etl",
        "queue": "batch",
        "mode": "elastic",
        "state": "running",
        "executors": {"wanted": 5, "granted": 3, "running": 3, "ready": 3},
        "held": held,
        "used": held,
        "overdraftPods": 0,
        "why": "",
    }
    assert (found["report"]["state"], found["report"]["held"]) == ("waiting", {})
    assert "insufficient" in found["report"]["why"]
    assert "nowhere" in found["standalone"]["why"]
    assert (found["free"]["state"], found["free"]["executors"]["ready"]) == ("unqueued", 1)

    heading, line = status(ns, "etl").stdout.splitlines()
    assert " ".join(heading.split()) == "NAME QUEUE MODE STATE WANTED GRANTED READY USED/HELD WHY"
    assert " ".join(line.split()).startswith("etl batch elastic running 5 3 3 cpu 4/4, memory 5632Mi/5632Mi")
    assert f"{ns.name} sparkcluster/standalone" in " ".join(status(ns, "-A").stdout.split())


def test_a_tenant_sees_the_same_as_an_admin(ns):
    ns.queue(cpu=2)
    priority = ns.priority_class("high", 10)
    ns.submit(application("first", 1, priority=priority)).wait_running(1)
    ns.submit(application("second", 1, priority=priority)).wait_pending()
    ns.create({"kind": "ServiceAccount", "metadata": {"name": "tenant"}})
    tenant = kubeconfig_of(ns.cluster, ns.name, "tenant")
    refused = status(ns, kubeconfig=tenant, check=False)
    assert refused.returncode == 2
    assert "forbidden" in refused.stderr

    rule = {
        "apiGroups": ["", "spark.apache.org", "kueue.x-k8s.io"],
        "resources": ["pods", "sparkapplications", "sparkclusters", "workloads"],
        "verbs": ["list"],
    }
    ns.create({"kind": "Role", "metadata": {"name": "reader"}, "rules": [rule]})
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant"}],
    }
    ns.create({"kind": "RoleBinding", "metadata": {"name": "reader"}, **binding})
    wait_equal(lambda: rows(ns, kubeconfig=tenant), rows(ns))


def test_watch_prints_each_change(ns, tmp_path):
    queue = ns.queue(cpu=1)
    output = tmp_path / "watch"
    with in_background(output, BINARY, "status", "--watch", "-n", ns.name, f"--kubeconfig={ns.cluster.kubeconfig}"):
        job = ns.submit(application("etl", 1))
        wait_for_text(output, "waiting")
        queue.set_quota(2)
        wait_for_text(output, "cpu 2/2")
        job.finish()
        wait_for_text(output, "finished")
        job.delete()
        wait_for_text(output, "deleted")
    assert output.read_text().count("NAME") == 1


def test_bad_input_is_named(ns):
    missing = status(ns, "nothing", check=False)
    assert (missing.returncode, missing.stdout) == (1, "")
    assert '"nothing"' in missing.stderr
    assert status(ns, "a,metadata.name!=b", check=False).returncode == 2
    assert status(ns, "-o", "yaml", check=False).returncode == 2
    assert status(ns, "--context", "nowhere", check=False).returncode == 2


def test_works_as_a_kubectl_plugin(ns, tmp_path):
    ns.submit(application("etl", 1, queue=None))
    (tmp_path / "kubectl-spark_kueue").symlink_to(BINARY)
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "KUBECONFIG": str(ns.cluster.kubeconfig)}
    assert "unqueued" in run("kubectl", "spark-kueue", "status", "-n", ns.name, env=env).stdout
