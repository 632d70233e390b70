"""Comparing what `explain` and a base say with the pods that real Spark makes."""

import json

from admin_tools import run
from harness import wait_for
from harness.auditor import charge
from harness.files import BINARY
from harness.objects import is_released, quantities

# JVMs start slowly on a busy machine.
PATIENCE = 300


def explained(*arguments, **options):
    """The count and the requests of each pod set."""
    report = json.loads(run(BINARY, "explain", "-o", "json", *arguments, **{"stdin": None, **options}).stdout)
    return {each["name"]: (each["count"], quantities(each["requests"])) for each in report["podSets"]}


def assert_billed_as_made(job, forecast):
    """The base and `forecast` each name the pods that the job starts with."""
    base = wait_for(job.base, f"{job.name} to have a base", PATIENCE)
    billed = {each["name"]: (each["count"], charge(each["template"])) for each in base["spec"]["podSets"]}
    count = billed["executor"][0]
    wait_for(lambda: sum(map(is_released, job.executors())) >= count, f"the executors of {job.name}", PATIENCE)
    assert billed["driver"] == (1, charge(job.driver()))
    assert all(charge(pod) == billed["executor"][1] for pod in job.executors())
    if base["metadata"]["annotations"]["spark-kueue/mode"] == "fixed":
        assert len(job.executors()) == count
    assert forecast == billed
    assert not job.events("ProbeFailed")
