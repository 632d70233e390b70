"""Real Spark on the test cluster: a kubelet stand-in that starts a JVM for each released pod."""

import importlib.util
import json
import os
import signal
import sys
from pathlib import Path

from . import specs
from .objects import annotations, gates, has_ended, is_deleting, name, namespace, phase, role, uid
from .stand_ins import kubelet
from .stand_ins.loop import Loop
from .stand_ins.spark_pods import K8S, LAUNCH

SPARK_HOME = Path(importlib.util.find_spec("pyspark").origin).parent
EXECUTOR_ARGUMENTS = {
    "--driver-url": "SPARK_DRIVER_URL",
    "--executor-id": "SPARK_EXECUTOR_ID",
    "--cores": "SPARK_EXECUTOR_CORES",
    "--app-id": "SPARK_APPLICATION_ID",
    "--resourceProfileId": "SPARK_RESOURCE_PROFILE_ID",
}
COUNT = 1_000_000
TASKS = 8


class ProcessKubelet(Loop):
    """Runs the pods of jobs that have the knob `real-spark`."""

    kind = "Pod"

    def __init__(self, cluster, folder, kubeconfig):
        super().__init__(cluster.api, cluster.mirrors, cluster.stand_ins.log)
        self._cluster = cluster
        self._folder = folder
        self._kubeconfig = kubeconfig
        self.processes = {}
        self.mirrors["Pod"].listeners.append(self._on_pod)

    def _on_pod(self, pod, deleted):
        if deleted and uid(pod) in self.processes:
            self.processes[uid(pod)].send(signal.SIGKILL)
        self.wake(namespace(pod), name(pod))

    def stop(self):
        super().stop()
        for process in list(self.processes.values()):
            process.kill()

    def reconcile(self, pod):
        if gates(pod) or self.knob(pod, "real-spark") != self._folder.name:
            return
        process = self.processes.get(uid(pod))
        if process and process.pid:
            if is_deleting(pod):
                process.send(signal.SIGTERM)
            elif phase(pod) == "Pending":
                self.remember(kubelet.run(self.api, pod))
            self.wake(namespace(pod), name(pod), after=0.2)
        elif process and not has_ended(pod):
            code = process.stop()
            self.remember(kubelet.end(self.api, pod, 128 - code if code < 0 else code))
        elif is_deleting(pod):
            self.api.delete(pod, grace=0)
        elif not pod["spec"].get("nodeName"):
            kubelet.bind(self.api, pod)
        elif not process:
            self._start(pod)
            self.wake(namespace(pod), name(pod))

    def _start(self, pod):
        env = {
            # Spark's Kubernetes client would obey a proxy, or the address of a cluster that we run in.
            **{key: None for key in os.environ if "proxy" in key.lower() or key.startswith(("KUBERNETES_", "SPARK_"))},
            "KUBECONFIG": self._kubeconfig,
            "SPARK_HOME": SPARK_HOME,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "SPARK_LOCAL_DIRS": self._folder,
            "PYSPARK_PYTHON": sys.executable,
            # Several JVMs start at once on few cores.
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }
        process = self._cluster.process(f"{namespace(pod)}-{name(pod)}")
        process.start(self._driver_command(pod) if role(pod) == "driver" else self._executor_command(pod), env)
        self.processes[uid(pod)] = process

    def _driver_command(self, pod):
        """A client-mode driver that knows its pod, as the one inside a driver pod is."""
        conf = {
            **json.loads(annotations(pod)[LAUNCH])["conf"],
            K8S + "namespace": namespace(pod),
            K8S + "driver.pod.name": name(pod),
            K8S + "memoryOverheadFactor": "0.4",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
        }
        settings = [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
        master = f"--master=k8s://{self._cluster.control_plane.url}"
        job = [Path(__file__).with_name("spark_job.py"), self._folder, COUNT, TASKS]
        return [SPARK_HOME / "bin/spark-submit", master, *settings, *job]

    def _executor_command(self, pod):
        values = {entry["name"]: entry.get("value") for entry in pod["spec"]["containers"][-1]["env"]}
        arguments = [word for flag, variable in EXECUTOR_ARGUMENTS.items() for word in (flag, values[variable])]
        backend = "org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend"
        place = ["--hostname", "127.0.0.1", "--bind-address", "127.0.0.1", "--podName", name(pod)]
        return [SPARK_HOME / "bin/spark-class", backend, *arguments, *place]


class RealSpark:
    """One real Spark application in `space`. Its tasks run until `go()`."""

    expected_answer = (COUNT - 1) * COUNT * (2 * COUNT - 1) // 6

    def __init__(self, space):
        self._space = space
        self._folder = space.cluster.directory / f"{space.name}-spark"
        self._folder.mkdir()
        self.kubelet = ProcessKubelet(space.cluster, self._folder, self._driver_kubeconfig())

    def _driver_kubeconfig(self):
        """The rights that the operator's chart gives a driver, which lack deletecollection."""
        space, metadata = self._space, {"name": "spark"}
        rule = {
            "apiGroups": [""],
            "resources": ["pods", "services", "configmaps", "persistentvolumeclaims"],
            "verbs": ["get", "list", "watch", "create", "update", "patch", "delete"],
        }
        space.create({"kind": "ServiceAccount", "metadata": metadata})
        space.create({"kind": "Role", "metadata": metadata, "rules": [rule]})
        subject = {"kind": "ServiceAccount", "name": "spark", "namespace": space.name}
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "spark"}
        space.create({"kind": "RoleBinding", "metadata": metadata, "subjects": [subject], "roleRef": reference})
        user = {"token": space.api.token_for(space.name, "spark")}
        return space.cluster.control_plane.write_kubeconfig(self._folder / "kubeconfig", user)

    def submit(self, job_name, maximum, **options):
        python = {"jars": None, "mainClass": None, "pyFiles": "local:///opt/spark/work-dir/spark_job.py"}
        conf = {"spark.driver.memory": "512m", "spark.executor.memory": "512m"}
        steer = {"ignore": "driver,kubelet", "real_spark": self._folder.name}
        return self._space.submit(specs.elastic(job_name, 1, maximum, conf=conf, spec=python, **steer, **options))

    def tasks_started(self):
        """A task that lost its executor and started again counts twice."""
        return len(list(self._folder.glob("task-*")))

    def tasks_retried(self):
        return len(list(self._folder.glob("task-*-try-[1-9]")))

    def go(self):
        (self._folder / "go").touch()

    def answer(self):
        file = self._folder / "answer"
        return int(file.read_text()) if file.exists() else None

    def __enter__(self):
        self.kubelet.start()
        return self

    def __exit__(self, *_):
        self.kubelet.stop()
        assert not self.kubelet.faults, self.kubelet.faults[0]
