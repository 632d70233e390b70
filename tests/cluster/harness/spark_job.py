"""The PySpark job that the real Spark runs: the sum of the squares below COUNT, in TASKS tasks.

Each task leaves a mark in the given folder, then waits there for the file `go`. So the caller
decides how long the job stays hungry, whatever the speed of the machine.
"""

import sys
import time
from pathlib import Path

from pyspark import SparkContext, TaskContext

folder, count, tasks = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


def squares(numbers):
    task = TaskContext.get()
    (folder / f"task-{task.partitionId()}-try-{task.attemptNumber()}").touch()
    deadline = time.monotonic() + 900
    while not (folder / "go").exists():
        if time.monotonic() > deadline:
            raise TimeoutError("nobody said go")
        time.sleep(0.2)
    yield sum(number * number for number in numbers)


with SparkContext() as spark:
    (folder / "answer").write_text(str(spark.range(count, numSlices=tasks).mapPartitions(squares).sum()))
