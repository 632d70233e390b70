"""The stand-ins do the harmful things that the real parts do, so that passing beside them means something."""

import pytest
from harness import application, dynamic, stays, wait_equal, wait_for
from harness.auditor import charge
from harness.objects import annotations, condition, is_deleting, phase

IDLE = {"spark.dynamicAllocation.executorIdleTimeout": "1s"}


def tolerations(**values):
    return {"applicationTolerations": values}


def test_the_operator_times_out_a_driver_that_does_not_start_and_restarts_it(ns):
    restarts = {"restartPolicy": "OnInfrastructureFailure", "maxRestartAttempts": 1}
    spec = tolerations(restartConfig=restarts)
    job = ns.submit(application("etl", queue=None, spec=spec, start="hold", timeout_scale=0.002))
    job.wait_state("ResourceReleased")
    assert job.states() == ["ScheduledToRestart", "DriverRequested", "DriverStartTimedOut", "ResourceReleased"]
    assert job.attempt() == {"id": 1, "restartCounter": 1}


def test_the_operator_retains_a_failed_driver_with_its_executors_and_later_deletes_them(ns):
    job = ns.submit(application("etl", 2, queue=None, spec=tolerations(resourceRetainPolicy="OnFailure")))
    job.wait_running(2).finish(1)
    job.wait_state("TerminatedWithoutReleaseResources")
    assert len(job.pods()) == 3

    job.patch({"spec": tolerations(resourceRetainDurationMillis=1)})
    wait_equal(job.pods, [])
    job.patch({"spec": tolerations(ttlAfterStopMillis=1)})
    wait_equal(job.get, None)


def test_operator_1_1_suspends_without_spending_a_restart(ns):
    ns.use_operator("1.1")
    job = ns.submit(application("etl", 1, queue=None)).wait_running(1)
    job.patch({"spec": {"suspend": True}})
    wait_equal(job.pods, [])
    job.patch({"spec": {"suspend": False}})
    job.wait_running(1)
    wait_equal(job.attempt, {"id": 1, "restartCounter": 0})


def test_the_driver_keeps_to_its_limit_on_pending_pods(ns):
    conf = {"spark.kubernetes.allocation.maxPendingPods": 3}
    job = ns.submit(application("etl", 8, queue=None, conf=conf, executor_start="hold"))
    wait_equal(lambda: len(job.executors()), 3)
    stays(lambda: len(job.executors()) == 3, 1)
    job.steer(executor_start=None)
    job.wait_running(8)


def test_pods_that_the_driver_wrote_off_and_could_not_delete_fail_when_they_start(ns):
    job = ns.submit(dynamic("etl", 1, queue=None, conf=IDLE, executors=3, executor_start="hold"))
    wait_equal(lambda: len(job.executors()), 3)
    job.want(1)
    wait_equal(lambda: sum("stand-in/written-off" in annotations(pod) for pod in job.executors()), 2)
    job.steer(executor_start=None)
    wait_equal(job.failures, 2)
    job.wait_running(1)


def test_with_deletecollection_the_driver_deletes_surplus_pending_pods(ns):
    job = ns.submit(dynamic("etl", 1, queue=None, conf=IDLE, executors=3, executor_start="hold", deletecollection=True))
    wait_equal(lambda: len(job.executors()), 3)
    job.want(1)
    wait_equal(lambda: len(job.executors()), 1)


def test_the_driver_gives_up_after_too_many_failures(ns):
    job = ns.submit(application("etl", 2, queue=None, conf={"spark.executor.maxNumFailures": 1}))
    for pod in job.wait_running(2).running():
        ns.steer(pod, exit=1)
    job.wait_state("ResourceReleased")
    assert "Failed" in job.states()


def test_the_kubelet_can_hold_a_graceful_deletion(ns):
    job = ns.submit(application("etl", 1, queue=None, executor_stop="hold")).wait_running(1)
    (executor,) = job.running()
    ns.api.delete(executor)
    stays(lambda: is_deleting(now := ns.api.refresh(executor)) and phase(now) == "Running", 1)
    ns.steer(executor, stop=0)
    wait_for(lambda: not ns.api.refresh(executor))


@pytest.mark.parametrize(
    ("answer", "shown", "cores"),
    [
        ("deferred", "PodResizePending", 2),
        ("infeasible", "PodResizePending", 1),
        ("in-progress", "PodResizeInProgress", 2),
    ],
)
def test_the_kubelet_answers_a_resize(ns, answer, shown, cores):
    job = ns.submit(application("etl", 1, queue=None, resize=answer)).wait_running(1)
    (executor,) = job.running()
    ns.api.patch(executor, [{"op": "add", "path": "/spec/containers/0/resources/requests/cpu", "value": "2"}], "resize")
    wait_for(lambda: condition(ns.api.refresh(executor), shown))
    assert charge(ns.api.refresh(executor))["cpu"] == cores

    job.steer(resize="apply")
    wait_for(lambda: not condition(ns.api.refresh(executor), shown))
    assert ns.api.refresh(executor)["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"] == "2"
