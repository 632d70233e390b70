"""One pod's trouble: a lost node, and writes that others refuse."""

import contextlib
import http.server
import json
import ssl
import threading

import pytest
from harness import ApiError, application, elastic, stays, wait_equal, wait_for
from harness.objects import is_deleting, is_gated, name, uid
from harness.product import USER
from harness.resizing import resize, size
from harness.scenes import preemptor


def grace(seconds):
    return {"executorSpec": {"podTemplateSpec": {"spec": {"terminationGracePeriodSeconds": seconds}}}}


def test_a_finished_job_holds_only_what_its_last_pod_uses_and_only_for_a_while(ns):
    queue = ns.queue(cpu=7)
    job = ns.submit(application("etl", 6, spec=grace(4))).wait_running(6)
    stuck = ns.steer(job.executors()[0], stop="hold")
    ns.api.delete(stuck)
    job.finish()
    queue.wait_usage(1)
    job.wait_event("PodStuckTerminating", name(stuck))
    queue.wait_usage(0)
    assert is_deleting(ns.api.refresh(stuck))


def test_an_evicted_job_holds_only_what_its_last_pod_uses(ns):
    queue = ns.queue(cpu=6, preempt=True)
    job = ns.submit(application("etl", 5)).wait_running(5)
    stuck = ns.steer(job.executors()[0], stop="hold")
    preemptor(ns, 5).wait_running(4)
    assert is_deleting(ns.api.refresh(stuck))
    queue.wait_usage(6)


def test_an_evicted_increment_holds_only_what_its_last_pod_uses(ns):
    queue = ns.queue(cpu=2, preempt=True)
    job = ns.submit(elastic("etl", executors=6)).wait_running(1, gated=5)
    queue.set_quota(7)
    stuck = ns.steer(job.wait_running(6).executors()[-1], stop="hold")
    ns.api.delete(stuck)
    newcomer = ns.submit(application("newcomer", 3))
    # It owes 4 of its 7 CPUs, and the pod that was going anyway is one of them.
    job.wait_held(4)
    assert is_deleting(ns.api.refresh(stuck))
    ns.api.delete(stuck, grace=0)
    newcomer.wait_running(3)
    assert len(job.running()) == 2


@contextlib.contextmanager
def refusing(ns, pod, code, resource="pods"):
    """Somebody else's webhook, which refuses our writes to one pod with this code."""

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = {
                "uid": review.pop("request")["uid"],
                "allowed": False,
                "status": {"code": code, "message": "no"},
            }
            body = json.dumps({**review, "response": response}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    plane = ns.cluster.control_plane
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plane.keys / "tls.crt", plane.keys / "tls.key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = {
            "name": "refusing.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": plane.encoded("ca.crt")},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [resource]}],
            "matchConditions": [
                {"name": "one", "expression": f"object.metadata.uid == '{uid(pod)}'"},
                {"name": "us", "expression": f"request.userInfo.username == '{USER}'"},
            ],
        }
        metadata = {"name": ns.unique("refusing")}
        created = ns.create({"kind": "ValidatingWebhookConfiguration", "metadata": metadata, "webhooks": [hook]})

        def refuses():
            try:
                ns.api.as_user(USER).patch(pod, {}, resource.partition("/")[2] or None, dry_run=True)
            except ApiError:
                return True
            return False

        wait_for(refuses)
        yield
        ns.api.delete(created)
        server.shutdown()


@pytest.mark.parametrize("code", [409, 500])
def test_a_pod_that_cannot_be_written_holds_up_no_other(ns, code):
    queue = ns.queue(cpu=2, preempt=True)
    job = ns.submit(elastic("etl", executors=4)).wait_running(1, gated=3)
    troubled = job.gated()[0]
    with refusing(ns, troubled, code):
        queue.set_quota(3)
        wait_equal(lambda: len(job.running()), 2, timeout=30)
        queue.set_quota(5)
        job.wait_running(3, gated=1)
        assert is_gated(ns.api.refresh(troubled))
        newcomer = ns.submit(application("newcomer", 2)).wait_running(2)
    newcomer.finish()
    job.wait_running(4)


def test_a_conflict_on_a_resize_freezes_nothing(ns):
    ns.queue(cpu=8)
    job = ns.submit(elastic("etl")).wait_running(1)
    pod = job.running()[0]
    with refusing(ns, pod, 409, "pods/resize"):
        assert "is queued" in resize(ns.api, pod, cpu=2)
        job.wait_held(3)
        job.want(3)
        job.wait_running(3)
        stays(lambda: size(ns.api, pod) == 1, 1)
    wait_equal(lambda: size(ns.api, pod), 2)
