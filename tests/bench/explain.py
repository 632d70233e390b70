#!/usr/bin/env python3
"""Times `spark-kueue explain` on 1,000 and 10,000 applications, in each form of input.

Exits with 1 if ten times the input takes more than 13 times the CPU, or a run needs 100 MiB.
"""

import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

BINARY = os.environ.get("SPARK_KUEUE_BIN") or Path(__file__).resolve().parents[2] / "build/spark-kueue"
RUNS = 5
APPLICATION = """\
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: etl-{n}
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    kueue.x-k8s.io/elastic-job: "true"
spec:
  pyFiles: local:///opt/etl.py
  runtimeVersions:
    sparkVersion: "4.1.2"
  sparkConf:
    spark.kubernetes.container.image: apache/spark:4.1.2
    spark.executor.cores: "4"
    spark.executor.memory: {memory}m
    spark.dynamicAllocation.enabled: "true"
    spark.dynamicAllocation.maxExecutors: "40"
  executorSpec:
    podTemplateSpec:
      spec:
        containers:
        - name: executor
        - name: logs
          image: busybox
          resources:
            requests: {{cpu: 100m, memory: 64Mi}}
"""
# What starts the file, and how each application is written in it.
FORMS = {
    "documents": ("", lambda text: f"---\n{text}"),
    "one List": ("apiVersion: v1\nkind: List\nitems:\n", lambda text: "-" + textwrap.indent(text, "  ")[1:]),
}


def measure(file, count):
    """Wall seconds, CPU seconds and peak MiB of one run."""
    start = time.perf_counter()
    with subprocess.Popen([BINARY, "explain", "-o", "json", file], stdout=subprocess.PIPE) as process:
        lines = sum(block.count(b"\n") for block in iter(lambda: process.stdout.read(1 << 16), b""))
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or lines != count:
        sys.exit(f"explain ended with status {status} after {lines} of {count} applications")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    passed = True
    print(f"{'input':<10} {'applications':>12} {'wall s':>7} {'CPU s':>7} {'peak MiB':>9}   (medians of {RUNS})")
    for form, (head, entry) in FORMS.items():
        cpu_seconds = []
        for count in (1_000, 10_000):
            with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
                file.write(head)
                file.writelines(entry(APPLICATION.format(n=n, memory=1024 + n)) for n in range(count))
                file.flush()
                runs = [measure(file.name, count) for _ in range(RUNS)]
            wall, cpu, peak = (sorted(figures)[RUNS // 2] for figures in zip(*runs, strict=True))
            print(f"{form:<10} {count:>12,} {wall:>7.3f} {cpu:>7.3f} {peak:>9.1f}")
            cpu_seconds.append(cpu)
            passed &= peak < 100
        ratio = cpu_seconds[1] / cpu_seconds[0]
        print(f"{form:<10} {ratio:.1f} times the CPU")
        passed &= ratio <= 13
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
