"""Beside each release of the Spark operator, as its stand-in plays them."""

import pytest
from harness import application, elastic, reserve_max, spark_cluster, stays, wait_equal, wait_for
from harness.objects import (
    NAME_LABELS,
    QUEUE,
    READY_EXECUTORS,
    annotations,
    dig,
    has_ended,
    is_deleting,
    is_gated,
    is_true,
    labels,
    name,
    pod_sets,
    uid,
)
from harness.scenes import (
    JOBS,
    each_kind_of_job,
    past_workloads,
    preemptor,
    selector,
    set_active,
    wait_new_driver,
    wait_stopped,
)

TIMEOUTS = ("driverStartTimeoutMillis", "driverReadyTimeoutMillis", "executorStartTimeoutMillis")


def tolerating(**tolerations):
    return {"applicationTolerations": tolerations}


def restarts(job):
    return job.attempt().get("restartCounter", 0)


def is_suspended(job):
    return dig(job.get(), "spec", "suspend", default=False)


class TestRelease100:
    def test_waiting_longer_than_every_timeout_fails_nobody(self, ns):
        queue = ns.queue(cpu=0)
        spec = tolerating(applicationTimeoutConfig=dict.fromkeys(TIMEOUTS, 8000), instanceConfig={"initExecutors": 2})
        jobs = [ns.submit(application("fixed", 2, spec=spec)), ns.submit(elastic("elastic", executors=9, spec=spec))]
        for job in jobs:
            job.wait_state("DriverRequested")
        stays(lambda: all(job.state() == "DriverRequested" for job in jobs), 8.5)

        queue.set_quota(6)
        for job in jobs:
            job.wait_running(2).wait_state("RunningHealthy")

    def test_a_start_timeout_that_an_edit_puts_back_stays_off(self, ns):
        ns.queue(cpu=0)
        job = ns.submit(application("etl", 1))
        job.wait_state("DriverRequested")
        job.patch({"spec": tolerating(applicationTimeoutConfig={"driverStartTimeoutMillis": 1})})
        stays(lambda: job.state() == "DriverRequested", 1)

    @pytest.mark.parametrize("kind", ["fixed", "elastic"])
    def test_a_restart_frees_the_quota_and_queues_behind_those_who_waited(self, ns, kind):
        queue = ns.queue(cpu=3, queueingStrategy="StrictFIFO")
        job = ns.submit(JOBS[kind]("etl", restart="OnFailure")).wait_running(2)
        other = ns.submit(application("other", 2))
        other.wait_pending()
        driver = job.driver()

        job.finish(1)
        other.wait_running(2)
        assert is_gated(wait_new_driver(job, driver))
        other.finish()
        job.wait_running(2)
        queue.wait_usage(3)
        assert restarts(job) == 1

    def test_attempts_that_share_a_driver_name_and_an_id_are_told_apart(self, ns):
        queue = ns.queue(cpu=3)
        job = ns.submit(JOBS["elastic"]("etl", restart="OnFailure", conf={"spark.app.id": "same"})).wait_running(2)
        for _ in range(2):
            driver = job.driver()
            job.finish(1)
            assert name(wait_new_driver(job, driver)) == name(driver)
            job.wait_running(2)
        queue.wait_usage(3)
        wait_equal(lambda: len(job.workloads()), 2)

    def test_a_retained_driver_that_still_runs_keeps_its_quota_until_the_operator_removes_it(self, ns):
        queue = ns.queue()
        spec = tolerating(resourceRetainPolicy="OnFailure", applicationTimeoutConfig={"driverReadyTimeoutMillis": 500})
        job = ns.submit(application("etl", 2, driver_ready=False, spec=spec)).wait_running(2)
        job.wait_state("TerminatedWithoutReleaseResources")
        stays(lambda: job.held() == 3 and len(job.running()) == 2, 1)

        job.patch({"spec": tolerating(resourceRetainDurationMillis=1)})
        job.wait_state("ResourceReleased")
        job.wait_held(0)
        queue.wait_usage(0)

    def test_kept_pods_hold_no_quota_and_are_left_for_the_user(self, ns):
        queue = ns.queue(cpu=3)
        conf = {"spark.kubernetes.executor.deleteOnTermination": False}
        job = ns.submit(elastic("etl", executors=4, conf=conf, spec=tolerating(resourceRetainPolicy="Always")))
        job.wait_running(2, gated=2).finish()
        wait_for(lambda: not job.base() and not job.increments())
        queue.wait_usage(0)
        stays(lambda: not job.base() and not job.increments(), 1)
        assert sum(map(has_ended, job.pods())) >= 3

    def test_a_kept_executor_that_failed_makes_room_for_its_replacement(self, ns):
        ns.queue(cpu=3)
        job = ns.submit(application("etl", 2)).wait_running(2)
        ns.steer(job.executors()[0], exit=1)
        wait_equal(lambda: (len(job.executors()), len(job.running())), (3, 2))
        assert job.held() == 3

    def test_drivers_that_are_created_at_once_are_not_refused_for_kueues_stale_cache(self, ns):
        ns.queue(cpu=10)
        jobs = [ns.submit(application(f"etl-{number}", 1)) for number in range(5)]
        for job in jobs:
            job.wait_running(1)

    def test_an_application_that_expires_takes_its_workloads_along(self, ns):
        ns.queue()
        job = ns.submit(application("etl", 1, spec=tolerating(ttlAfterStopMillis=1))).wait_running(1)
        job.finish()
        wait_for(lambda: not job.get() and not job.workloads())


class TestRelease11:
    @pytest.fixture(autouse=True)
    def operator(self, ns):
        ns.use_operator("1.1")

    @pytest.mark.parametrize("kind", ["fixed", "elastic"])
    def test_eviction_suspends_and_spends_no_restart(self, ns, kind):
        queue = ns.queue(cpu=3, preempt=True)
        job = ns.submit(JOBS[kind]("etl", restart="Never")).wait_running(2)
        driver = job.driver()
        urgent = preemptor(ns, 3).wait_running(2)
        job.wait_event("Stopped", "Preempted")
        assert is_gated(wait_new_driver(job, driver))
        assert not is_suspended(job)

        urgent.finish()
        job.wait_running(2)
        queue.wait_usage(3)
        assert (job.attempt()["id"], restarts(job)) == (1, 0)

    def test_a_deactivated_application_stays_suspended_until_it_is_reactivated(self, ns):
        ns.queue()
        job = ns.submit(application("etl", 2)).wait_running(2)
        base = job.base()
        ns.allow_overdraft(job, reported_as="Stopped")
        set_active(job, base, False)
        job.wait_state("Suspended")
        wait_stopped(job)
        stays(lambda: is_suspended(job), 1)

        set_active(job, base, True)
        job.wait_running(2)
        assert restarts(job) == 0

    @each_kind_of_job
    def test_a_users_own_suspension_frees_the_quota_and_is_not_undone(self, ns, make):
        queue = ns.queue()
        job = ns.submit(make("etl")).wait_running(2)
        job.patch({"spec": {"suspend": True}})
        wait_for(lambda: not job.pods() and not job.held())
        stays(lambda: is_suspended(job) and not job.pods(), 1)

        job.patch({"spec": {"suspend": False}})
        job.wait_running(2)
        queue.wait_usage(3)

    def test_an_application_that_we_suspended_is_resumed_after_a_crash(self, ns, product):
        ns.queue(cpu=3, preempt=True)
        job = ns.submit(application("etl", 2, stop="hold")).wait_running(2)
        urgent = preemptor(ns, 3)
        job.wait_state("Suspended")
        product.process.kill()
        job.steer(stop=None)
        wait_for(lambda: not job.pods())
        product.resume()

        urgent.wait_running(2).finish()
        job.wait_running(2)

    def test_an_old_operator_under_new_crds_is_not_waited_for_for_ever(self, ns):
        ns.steer(operator="1.0.0")
        ns.queue(cpu=3, preempt=True)
        job = ns.submit(JOBS["fixed"]("etl")).wait_running(2)
        preemptor(ns, 3).wait_running(2).finish()
        job.wait_running(2)
        wait_for(lambda: not is_suspended(job))


class TestRelease11WithItsOwnWorkloads:
    @pytest.fixture(autouse=True)
    def operator(self, ns):
        ns.use_operator("1.1-kueue")

    @staticmethod
    def bases(ns, job):
        """The name of each Workload with a driver or master that the job ever had."""
        return list({uid(w): name(w) for w in past_workloads(ns, job) if len(pod_sets(w)) == 2}.values())

    @each_kind_of_job
    def test_its_workload_is_the_only_base(self, ns, make):
        queue = ns.queue(flavors={ns.flavor("spot", nodeLabels={"pool": "spot"}): 0})
        job = ns.submit(make("etl"))
        job.wait_event("Waiting", "cpu")
        stays(lambda: not job.pods(), 1)

        queue.set_quota(3)
        job.wait_running(2)
        wait_for(lambda: is_true(job.base(), "PodsReady"))
        queue.wait_usage(3)
        assert self.bases(ns, job) == [f"{job.kind.lower()}-etl"]
        assert [selector(pod) for pod in job.pods()] == [{"pool": "spot"}] * 3

    def test_there_is_one_base_even_if_the_admin_forgot_the_setting(self, ns):
        ns.settings(operatorMakesWorkloads=False)
        ns.queue()
        job = ns.submit(application("etl", 2)).wait_running(2)
        assert self.bases(ns, job) == ["sparkapplication-etl"]

    @pytest.mark.parametrize("growth", ["increments", "slices"])
    def test_elastic_grows_by_increments_that_the_operator_does_not_take_for_its_own(self, ns, growth):
        ns.settings(growth=growth, linger="0", labelKeysToCopy=NAME_LABELS["SparkApplication"])
        queue = ns.queue(cpu=6)
        job = ns.submit(elastic("etl", 2, 100, executors=5, labels={NAME_LABELS["SparkApplication"]: "etl"}))
        job.wait_running(5)
        assert pod_sets(job.base()) == {"driver": 1, "executor": 2}
        assert job.increments()
        for increment in job.increments():
            assert name(increment) != name(job.base())
            assert not any(key.startswith("spark.operator/") for key in labels(increment))

        job.want(2)
        queue.wait_usage(3)
        job.finish()
        wait_for(lambda: not job.workloads())
        assert self.bases(ns, job) == ["sparkapplication-etl"]

    def test_reserve_max_keeps_the_operators_count_and_threshold(self, ns):
        ns.queue()
        job = ns.submit(reserve_max("etl", 1, 4)).wait_running(1)
        assert (pod_sets(job.base())["executor"], annotations(job.base())[READY_EXECUTORS]) == (4, "1")
        wait_for(lambda: is_true(job.base(), "PodsReady"))

    @pytest.mark.parametrize(
        ("manifest", "words"),
        [
            (elastic("etl"), ("maxExecutors", "set it")),
            (spark_cluster("etl", 2, minimum=1, maximum=3), ("minWorkers", "make them equal")),
            (application("etl", conf={"spark.kubernetes.executor.podTemplateFile": "/t.yaml"}), ("podTemplateSpec",)),
        ],
        ids=["elastic with no maximum", "autoscaled cluster", "template file"],
    )
    def test_what_the_operator_would_fail_is_refused_with_the_fix(self, ns, manifest, words):
        message = ns.refusal(manifest)
        assert all(word in message for word in words), message

    def test_pressure_takes_increments_and_leaves_the_operators_workload(self, ns):
        ns.queue(cpu=5, preempt=True)
        job = ns.submit(elastic("etl", 1, 9, executors=4)).wait_running(4)
        driver = job.driver()
        preemptor(ns, 3).wait_running(2)
        assert uid(job.wait_running(1).driver()) == uid(driver)

    @each_kind_of_job
    def test_eviction_is_left_to_the_operator_and_takes_the_increments_along(self, ns, make):
        queue = ns.queue(cpu=3, preempt=True)
        job = ns.submit(make("etl")).wait_running(2)
        urgent = preemptor(ns, 3).wait_running(2)
        wait_for(lambda: not job.increments() and not job.pods())
        assert not is_suspended(job)

        urgent.finish()
        job.wait_running(2)
        queue.wait_usage(3)
        assert self.bases(ns, job) == [f"{job.kind.lower()}-etl"] * 2
        assert restarts(job) == 0

    def test_deactivation_stops_the_executors_of_increments_too(self, ns):
        queue = ns.queue()
        job = ns.submit(JOBS["elastic"]("etl")).wait_running(2)
        base = job.base()
        ns.allow_overdraft(job, reported_as=None)
        set_active(job, base, False)
        wait_stopped(job)
        queue.wait_usage(0)
        set_active(job, base, True)
        job.wait_running(2)

    def test_the_operator_can_move_and_replace_its_waiting_workload(self, ns):
        ns.queue("batch", cpu=1)
        ns.queue("other", cpu=3)
        job = ns.submit(elastic("etl", 3, 9))
        first = job.wait_pending()
        job.patch({"metadata": {"labels": {QUEUE: "other"}}})
        wait_equal(lambda: job.base()["spec"]["queueName"], "other")
        assert uid(job.base()) == uid(first)

        job.configure({"spark.dynamicAllocation.minExecutors": 2})
        job.wait_running(2)
        assert len(self.bases(ns, job)) == 2

    def test_a_restart_gets_a_new_workload_from_the_operator_and_none_from_us(self, ns):
        queue = ns.queue()
        job = ns.submit(JOBS["elastic"]("etl", restart="OnFailure")).wait_running(2)
        driver = job.driver()
        job.finish(1)
        wait_new_driver(job, driver)
        job.wait_running(2)
        queue.wait_usage(3)
        assert self.bases(ns, job) == ["sparkapplication-etl"] * 2
        assert not is_deleting(job.base())
