"""The pods that the operator and Spark build, sized by a formula of the stand-ins' own."""

import copy
import hashlib
import json
import re
import string

from ..objects import APP_NAME, CLUSTER_NAME, annotations, dig, merged, name, namespace, owner_reference, owners

# What a driver starts with and never rereads. The real one gets it from a ConfigMap.
LAUNCH = "stand-in/launch"
# "false" on a driver makes it the owner of its executors, but not their controller.
CONTROLS = "stand-in/controls-executors"
K8S = "spark.kubernetes."
DYNAMIC = "spark.dynamicAllocation."


def flag(conf, key, default=False):
    return conf.get(key, str(default)).strip().lower() == "true"


def mebibytes(size, bare="m"):
    number, unit = re.fullmatch(r"(\d+)([bkmgtp]?)i?b?", str(size).strip().lower()).groups()
    return int(number) * 1024 ** "bkmgtp".index(unit or bare) // 2**20


def seconds(duration):
    number, unit = re.fullmatch(r"(\d+)([a-z]*)", duration.strip().lower()).groups()
    return int(number) * {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}[unit]


def has_executor_pods(conf):
    master = conf.get(K8S + "driver.master") or conf.get("spark.master", "k8s://")
    return master.startswith("k8s")


def _prefixed(conf, prefix):
    return {key.removeprefix(prefix): value for key, value in conf.items() if key.startswith(prefix)}


def _resources(launch, role, profile):
    conf, own = launch["conf"], f"spark.{role}."
    heap = mebibytes(profile.get("memory") or conf.get(own + "memory", "1g"))
    default_factor = conf.get(K8S + "memoryOverheadFactor", 0.1 if launch["language"] == "jvm" else 0.4)
    factor = float(conf.get(own + "memoryOverheadFactor", default_factor))
    least = mebibytes(conf.get(own + "minMemoryOverhead", "384m"))
    memory = heap + mebibytes(conf.get(own + "memoryOverhead", max(int(factor * heap), least)))
    if role == "executor" and flag(conf, "spark.memory.offHeap.enabled"):
        memory += mebibytes(conf["spark.memory.offHeap.size"], bare="b")
    if role == "executor" and launch["language"] == "python":
        memory += mebibytes(conf.get(own + "pyspark.memory", 0))

    cores = str(profile.get("cores") or conf.get(own + "cores", "1")).strip()
    limits = {"memory": f"{memory}Mi", **profile.get("resources", {})}
    if not profile:
        cores = conf.get(f"{K8S}{role}.request.cores", cores)
        limits["cpu"] = conf.get(f"{K8S}{role}.limit.cores")
        for key, amount in _prefixed(conf, own + "resource.").items():
            device, _, setting = key.partition(".")
            if setting == "amount" and int(amount):
                limits[f"{conf[f'{own}resource.{device}.vendor']}/{device}"] = amount
    return {"requests": {"cpu": cores, "memory": f"{memory}Mi"}, "limits": limits}


def template(launch, role, profile=None):
    """The user's template with Spark's container, labels and selectors."""
    conf = launch["conf"]
    pod = merged({"metadata": {}, "spec": {}}, launch["templates"][role])
    containers = pod["spec"].get("containers", [])
    wanted = conf.get(f"{K8S}{role}.podTemplateContainerName")
    spark = next((c for c in containers if c.get("name") == wanted), containers[0] if containers else {})
    others = [container for container in containers if container is not spark]
    if profile:
        spark.pop("resources", None)
    image = conf.get(f"{K8S}{role}.container.image") or conf.get(K8S + "container.image") or spark.get("image", "spark")
    container = {
        "name": spark.get("name", f"spark-kubernetes-{role}"),
        "image": image,
        "resources": _resources(launch, role, profile or {}),
    }
    selector = {**_prefixed(conf, K8S + "node.selector."), **_prefixed(conf, f"{K8S}{role}.node.selector.")}
    own_labels = {"spark-role": role, "spark-app-selector": conf["spark.app.id"]}
    changes = {
        "metadata": {
            "labels": {**_prefixed(conf, f"{K8S}{role}.label."), **own_labels},
            "annotations": _prefixed(conf, f"{K8S}{role}.annotation."),
        },
        "spec": {"containers": [*others, merged(spark, container)], "restartPolicy": "Never", "nodeSelector": selector},
    }
    return merged(pod, changes)


def _app_id(app, attempt):
    plain = f"{name(app)}-{attempt}"
    if len(plain) <= 46:
        return plain
    number = int.from_bytes(hashlib.sha256(f"{namespace(app)}/{name(app)}/{attempt}".encode()).digest())
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = (string.digits + string.ascii_lowercase)[digit] + digits
    return f"{plain[:9]}-{digits[:36]}"


def launch_of(app, attempt=0):
    """The conf and templates that the operator hands to the driver."""
    spec = app["spec"]
    conf = {"spark.app.id": _app_id(app, attempt), **spec.get("sparkConf", {})}
    for role in ("driver", "executor"):
        conf[f"{K8S}{role}.label.spark.operator/name"] = "spark-kubernetes-operator"
        conf[f"{K8S}{role}.label.{APP_NAME}"] = name(app)
    policy = dig(spec, "applicationTolerations", "restartConfig", "restartPolicy", default="Never")
    if policy == "Never" and not flag(conf, DYNAMIC + "enabled"):
        conf.setdefault(K8S + "executor.deleteOnTermination", "false")
    python = spec.get("pyFiles") or spec.get("mainClass") == "org.apache.spark.deploy.PythonRunner"
    language = "jvm" if spec.get("jars") else "python" if python else "r" if spec.get("sparkRFiles") else "jvm"
    templates = {role: dig(spec, f"{role}Spec", "podTemplateSpec", default={}) for role in ("driver", "executor")}
    return {"conf": conf, "language": language, "templates": copy.deepcopy(templates)}


def driver_pod(app, launch):
    conf = launch["conf"]
    metadata = {
        "name": conf.get(K8S + "driver.pod.name", conf["spark.app.id"] + "-driver"),
        "namespace": namespace(app),
        "annotations": {LAUNCH: json.dumps(launch)},
        "ownerReferences": [owner_reference(app, blockOwnerDeletion=True)],
    }
    return merged(template(launch, "driver"), {"kind": "Pod", "metadata": metadata})


def executor_pod(driver, executor_id, profile_id="0", profile=None, launch=None):
    launch = launch or json.loads(annotations(driver)[LAUNCH])
    metadata = {
        "name": f"{launch['conf']['spark.app.id']}-{driver['metadata']['uid'][:4]}-exec-{executor_id}",
        "namespace": namespace(driver),
        "labels": {"spark-exec-id": str(executor_id), "spark-exec-resourceprofile-id": profile_id},
        "ownerReferences": [
            *owners(launch["templates"]["executor"]),
            owner_reference(driver, controller=annotations(driver).get(CONTROLS) != "false"),
        ],
    }
    return merged(template(launch, "executor", profile), {"kind": "Pod", "metadata": metadata})


def cluster_template(cluster, role):
    pod = merged({"spec": {}}, dig(cluster, "spec", f"{role}Spec", "statefulSetSpec", "template", default={}))
    containers = pod["spec"].setdefault("containers", [])
    if all(container["name"] != role for container in containers):
        containers.append({"name": role})
    for container in containers:
        container.setdefault("image", dig(cluster, "spec", "sparkConf", K8S + "container.image", default="spark"))
    own_labels = {"spark-role": role, CLUSTER_NAME: name(cluster)}
    return merged(pod, {"metadata": {"labels": own_labels}, "spec": {"terminationGracePeriodSeconds": 0}})


def stateful_set(cluster, role, pod=None):
    replicas = 1 if role == "master" else cluster["spec"]["clusterTolerations"]["instanceConfig"]["initWorkers"]
    metadata = {
        "name": f"{name(cluster)}-{role}",
        "namespace": namespace(cluster),
        "labels": {CLUSTER_NAME: name(cluster)},
        "ownerReferences": [owner_reference(cluster, blockOwnerDeletion=True)],
    }
    spec = {
        "replicas": replicas,
        "serviceName": f"{name(cluster)}-{role}-svc",
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"spark-role": role}},
        "template": pod or cluster_template(cluster, role),
    }
    given = dig(cluster, "spec", f"{role}Spec", "statefulSetMetadata", default={})
    return {"kind": "StatefulSet", "metadata": merged(given, metadata), "spec": spec}
