"""Manifests as users write them. By default every pod asks for one CPU and 1408Mi."""

from .objects import ELASTIC, PRIORITY_CLASS, QUEUE, RESERVE_MAX, merged


def text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def knobs(values):
    """Keyword arguments as the annotations that steer the stand-ins."""
    return {
        f"stand-in/{key.replace('_', '-')}": None if value is None else text(value) for key, value in values.items()
    }


def _job(
    kind, name, own_spec, queue="batch", priority=None, conf=None, labels=None, annotations=None, spec=None, **steer
):
    metadata = {
        "name": name,
        "labels": {QUEUE: queue, PRIORITY_CLASS: priority, **(labels or {})},
        "annotations": {**knobs(steer), **(annotations or {})},
    }
    conf = {"spark.kubernetes.container.image": "apache/spark:4.1.2", **(conf or {})}
    common = {
        "runtimeVersions": {"sparkVersion": "4.1.2"},
        "sparkConf": {key: text(value) for key, value in conf.items() if value is not None},
    }
    job = {"apiVersion": "spark.apache.org/v1", "kind": kind, "metadata": metadata, "spec": {**common, **own_spec}}
    return merged(merged({}, job), {"spec": spec or {}})


def application(name, instances=None, *, conf=None, restart=None, **options):
    """A SparkApplication with static allocation.

    Options: queue ("batch"; None for no label), priority (a class name), labels, annotations, spec
    (merged in last), and any knob of the stand-ins, such as executors=5 or driver_start="hold".
    """
    spec = {"mainClass": "org.apache.spark.examples.SparkPi", "jars": "local:///opt/spark/examples/jars/examples.jar"}
    if restart:
        spec["applicationTolerations"] = {"restartConfig": {"restartPolicy": restart}}
    return _job("SparkApplication", name, spec, conf={"spark.executor.instances": instances, **(conf or {})}, **options)


def dynamic(name, minimum=None, maximum=None, *, conf=None, **options):
    """Dynamic allocation, with neither annotation."""
    bounds = {"enabled": True, "minExecutors": minimum, "maxExecutors": maximum}
    allocation = {f"spark.dynamicAllocation.{key}": value for key, value in bounds.items()}
    return application(name, conf={**allocation, **(conf or {})}, **options)


def elastic(name, minimum=1, maximum=None, *, annotations=None, **options):
    return dynamic(name, minimum, maximum, annotations={ELASTIC: "true", **(annotations or {})}, **options)


def reserve_max(name, minimum, maximum, *, annotations=None, **options):
    return dynamic(name, minimum, maximum, annotations={RESERVE_MAX: "true", **(annotations or {})}, **options)


def spark_cluster(name, workers=2, minimum=None, maximum=None, *, cpu=1, memory="2Gi", **options):
    """A SparkCluster whose master and workers each ask for `cpu` and `memory`. Options as above."""

    def role_spec(role, **container):
        size = {"cpu": str(cpu), "memory": memory}
        container = {"name": role, "resources": {"requests": size, "limits": size}, **container}
        return {"statefulSetSpec": {"template": {"spec": {"containers": [container]}}}}

    counts = {
        "initWorkers": workers,
        "minWorkers": workers if minimum is None else minimum,
        "maxWorkers": workers if maximum is None else maximum,
    }
    offer = [{"name": "SPARK_WORKER_CORES", "value": str(cpu)}, {"name": "SPARK_WORKER_MEMORY", "value": "1g"}]
    spec = {
        "clusterTolerations": {"instanceConfig": counts},
        "masterSpec": role_spec("master"),
        "workerSpec": role_spec("worker", env=offer),
    }
    return _job("SparkCluster", name, spec, **options)
