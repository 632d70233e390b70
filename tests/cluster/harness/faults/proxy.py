"""A loopback proxy between the replicas and the test API server, which misbehaves on demand."""

import contextlib
import json
import re
import ssl
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ..api import UNREACHABLE

_FORWARDED = ("Authorization", "Accept", "Content-Type", "User-Agent")
_LEDGER = re.compile(r"/(pods|workloads)\b")
_SHARE_OF_OTHER_CALLS = 0.3
_LONGEST_SILENCE = 600


@dataclass(eq=False)
class Watch:
    path: str
    fault: str | None = None  # "cut" or "silent", from its next bytes on.
    ended: threading.Event = field(default_factory=threading.Event)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self._upstream = self.server.api.connect(timeout=90)
        # When either side goes away, so does the other.
        with contextlib.suppress(*UNREACHABLE), contextlib.closing(self._upstream):
            super().handle()

    def _serve(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token in proxy.revoked_tokens:
            return self._refuse(401)
        proxy.seen_tokens.add(token)
        fault = proxy.fault_for(self.command, self.path)
        if fault in ("429", "500"):
            return self._refuse(int(fault))

        headers = {key: self.headers[key] for key in _FORWARDED if key in self.headers}
        self._upstream.request(self.command, self.path, body or None, headers)
        response = self._upstream.getresponse()
        if "watch=true" in self.path and response.status == 200:
            with contextlib.closing(response), proxy.watching(self.path) as watch:
                return self._stream(response, watch)
        reply = response.read()
        if fault == "lost":
            raise ConnectionAbortedError
        if fault == "slow":
            time.sleep(proxy.random.uniform(0.5, 2))
        return self._reply(response.status, reply, response.getheader("Retry-After"))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _reply(self, code, body, retry_after=None):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body)

    def _refuse(self, code):
        status = {"kind": "Status", "status": "Failure", "code": code, "message": "refused by the test proxy"}
        self._reply(code, json.dumps(status).encode(), "1" if code == 429 else None)

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _stream(self, response, watch):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while True:
            line = response.readline()
            if watch.fault == "silent":
                self._keep_silent()
            if watch.fault == "cut" and line:
                self._cut(line)
            self._chunk(line)
            if not line:
                return

    def _cut(self, line):
        self._chunk(line[: len(line) // 2])
        # A proxy may also end the response properly after half a line.
        if self.server.random.random() < 0.5:
            self._chunk(b"")
        self.server.hits["cut"] += 1
        raise ConnectionAbortedError

    def _keep_silent(self):
        """Until the client gives up."""
        since = time.monotonic()
        self.connection.settimeout(_LONGEST_SILENCE)
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            self.connection.recv(1)
        # A client that had gone already proves nothing.
        self.server.hits["silent"] += time.monotonic() - since > 1
        raise ConnectionAbortedError


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, control_plane, random):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = control_plane.api
        self.random = random
        self.url = f"https://127.0.0.1:{self.server_port}"
        # "429", "500", "slow", or "lost": the call goes through and its reply does not.
        self.fault = None
        # By fault, the watches and the writes to pods and Workloads that met it.
        self.hits = Counter()
        self.revoked_tokens = set()
        self.seen_tokens = set()
        self._watches = set()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(control_plane.keys / "tls.crt", control_plane.keys / "tls.key")
        # The handshake is left to the connection's own thread, or a frozen client would block all.
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True, name="proxy").start()

    def close(self):
        self.shutdown()
        self.server_close()

    def fault_for(self, method, path):
        """Every write of the ledger meets the fault, and some of the other calls."""
        fault = self.fault
        if fault and method != "GET" and _LEDGER.search(path):
            self.hits[fault] += 1
            return fault
        return fault if fault and self.random.random() < _SHARE_OF_OTHER_CALLS else None

    @contextlib.contextmanager
    def watching(self, path):
        watch = Watch(path)
        self._watches.add(watch)
        try:
            yield watch
        finally:
            self._watches.discard(watch)
            watch.ended.set()

    def break_watches(self, plural, fault):
        """Returns the open watches on this resource, which now have the fault."""
        watches = [watch for watch in self._watches.copy() if f"/{plural}?" in watch.path]
        for watch in watches:
            watch.fault = fault
        return watches
