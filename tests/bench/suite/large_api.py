"""A front for the real API server that serves a `Population` as its applications, Workloads and pods."""

import contextlib
import json
import re
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness.api import UNREACHABLE

RESOURCES = ("sparkapplications", "workloads", "pods")
_OURS = re.compile(rf"(?:/v1|kueue.x-k8s.io/v1beta2)(?:/namespaces/[^/]+)?/({'|'.join(RESOURCES)}|events)(/.*)?$")
_EXPIRED = '{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}\n'


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(*UNREACHABLE):
            super().handle()

    def _reply(self, code, chunks):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _forward(self, body):
        with contextlib.closing(self.server.real.connect()) as connection:
            headers = {key: self.headers[key] for key in ("Authorization", "Content-Type") if key in self.headers}
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            self._reply(response.status, iter(response.read1, b""))

    def _serve(self):
        url = urlsplit(self.path)
        query, body = dict(parse_qsl(url.query)), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        found = _OURS.search(url.path)
        # None of its pods is a driver of spark-submit.
        if not found or "spark-kueue/driver-pod" in query.get("labelSelector", ""):
            self._forward(body)
        elif self.command == "GET" and not found[2]:
            self._reply(200, (self.server.watch if "watch" in query else self.server.page)(found[1], query))
        elif found[1] == "events" or "dryRun" in query:
            self._reply(201, [body])
        else:
            self.server.unexpected.append(f"{self.command} {found[1]}")
            self.server.example = f"{self.command} {self.path} {body[:500]}"
            self._reply(500, [b"{}"])

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve


class LargeApi(ThreadingHTTPServer):
    """Its applications are settled, so it expects no request that names one object."""

    request_queue_size = 64

    def __init__(self, cluster, population):
        super().__init__(("127.0.0.1", 0), _Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.control_plane.keys / "tls.crt", cluster.control_plane.keys / "tls.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.real = cluster.api
        self.population = population
        self.unexpected = []
        self.example = None
        self.lists = Counter()
        # Every listed object has the first version; the pod events follow it, one version each.
        self._first_version = 1_000_000
        self._events = []
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def page(self, resource, query):
        start, total = int(query.get("continue", 0)), self.population.count(resource)
        end = min(total, start + int(query.get("limit", total)))
        items = ",".join(self.population.text(resource, index, self._first_version) for index in range(start, end))
        metadata = {"resourceVersion": str(self._first_version), "continue": str(end) if end < total else ""}
        yield f'{{"metadata":{json.dumps(metadata)},"items":[{items}]}}'.encode()
        self.lists[resource] += end == total

    def watch(self, resource, query):
        version, deadline = int(query["resourceVersion"]), time.monotonic() + int(query["timeoutSeconds"])
        while (left := deadline - time.monotonic()) > 0:
            with self._changed:
                expired = version < self._first_version
                lines = self._events[version - self._first_version :] if resource == "pods" else []
                if not lines and not expired:
                    self._changed.wait(left)
            if expired:
                yield _EXPIRED.encode()
                return
            version += len(lines)
            yield from lines

    def touch_pod(self, index, matters):
        """Gives it a new version, and if the change `matters` a new deletion cost, which the ledger reads."""
        with self._changed:
            version = self._first_version + len(self._events) + 1
            pod = self.population.text("pods", index, version)
            if matters:
                cost = f'"controller.kubernetes.io/pod-deletion-cost":"{version}",'
                pod = pod.replace('"annotations":{', '"annotations":{' + cost, 1)
            self._events.append(f'{{"type":"MODIFIED","object":{pod}}}\n'.encode())
            self._changed.notify_all()

    def expire(self):
        """Forces a relist of the worst kind, in which every object has changed."""
        with self._changed:
            self._first_version += len(self._events) + 1
            self._events = []
            self._changed.notify_all()
