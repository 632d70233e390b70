"""Ways to reach the API server that the other tests do not use."""

import base64
import contextlib
import http.server
import socket
import threading

import pytest
import yaml
from admin_tools import json_lines, spark_kueue
from harness import application
from harness.balancer import relay
from harness.https import Pair
from harness.product import USER


@contextlib.contextmanager
def proxy_to(port):
    """Yields the port of a proxy that leads only to loopback's `port`, and what it was asked for."""
    asked = []

    class Tunnel(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append((self.path, self.headers["Proxy-Authorization"], self.headers["Authorization"]))
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                self.send_response_only(200)
                self.end_headers()
                relay(self.connection, server)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_port, asked
        finally:
            proxy.shutdown()


def test_proxy_url_is_used_and_the_proxy_sees_no_token(ns, tmp_path):
    ns.queue()
    ns.submit(application("etl", 1)).wait_running(1)
    config = yaml.safe_load(ns.cluster.kubeconfig.read_text())
    api_port = ns.cluster.ports["api"]
    with proxy_to(api_port) as (port, asked):
        config["clusters"][0]["cluster"]["proxy-url"] = f"http://tenant:a%40b@127.0.0.1:{port}"
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        result = spark_kueue(ns.cluster, "status", "-n", ns.name, "-o", "json", kubeconfig=tmp_path / "config")
    assert [row["name"] for row in json_lines(result)] == ["etl"]
    assert set(asked) == {(f"127.0.0.1:{api_port}", "Basic " + base64.b64encode(b"tenant:a@b").decode(), None)}


def status_with(ns, tmp_path, config, *flags):
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    return spark_kueue(ns.cluster, "status", "-n", ns.name, *flags, kubeconfig=tmp_path / "config", check=False)


def test_https_proxy_is_used_for_a_server_that_is_not_on_loopback(ns, tmp_path, monkeypatch):
    config = yaml.safe_load(ns.cluster.kubeconfig.read_text())
    # Only the proxy sees this name, and it connects to loopback whatever it is asked for.
    config["clusters"][0]["cluster"] |= {"server": "https://api.invalid:6443", "tls-server-name": "127.0.0.1"}
    with proxy_to(ns.cluster.ports["api"]) as (port, asked), monkeypatch.context() as patch:
        patch.setenv("HTTPS_PROXY", f"127.0.0.1:{port}")
        patch.setenv("NO_PROXY", "other.invalid")
        result = status_with(ns, tmp_path, config)
    assert result.returncode == 0, result.stderr
    assert set(asked) == {("api.invalid:6443", None, None)}


def test_with_no_authority_the_systems_are_trusted(ns, tmp_path, monkeypatch):
    config = yaml.safe_load(ns.cluster.kubeconfig.read_text())
    authority = tmp_path / "system.crt"
    authority.write_bytes(base64.b64decode(config["clusters"][0]["cluster"].pop("certificate-authority-data")))
    assert "not trusted" in status_with(ns, tmp_path, config).stderr
    with monkeypatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(authority))
        result = status_with(ns, tmp_path, config)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("entries", "flags", "error"),
    [
        ({}, ["--as", "ann"], 'User "ann"'),
        ({"as": "bob", "as-uid": "7", "as-user-extra": {"example.com/team": ["a"]}}, [], 'User "bob"'),
        ({"as": "bob"}, ["--as", "ann"], 'User "ann"'),
        ({"as": "bob", "as-groups": ["a", "system:masters"]}, [], ""),
        ({}, ["--as", "ann", "--as-group", "system:masters", "etl-of-nobody"], "etl-of-nobody"),
        ({}, ["--as-group", "a"], "also name a user"),
        ({"as": "a\nb"}, [], "a header cannot carry"),
    ],
)
def test_impersonation_comes_from_the_kubeconfig_or_from_flags(ns, tmp_path, entries, flags, error):
    config = yaml.safe_load(ns.cluster.kubeconfig.read_text())
    config["users"][0]["user"] |= entries
    result = status_with(ns, tmp_path, config, *flags)
    assert error in result.stderr
    assert (result.returncode == 0) == (not error)


def test_a_client_certificate_logs_in_from_files_or_inline(private_cluster, tmp_path):
    cluster = private_cluster(controllers=False)
    authority = Pair()
    cluster.control_plane.restart_api_server(f"--client-ca-file={authority.write(tmp_path, 'ca')[0]}")
    cluster.control_plane.wait_until_allowed(USER, "list", "spark.apache.org", "sparkapplications")

    def status(user):
        file = cluster.control_plane.write_kubeconfig(tmp_path / "config", user)
        return spark_kueue(cluster, "status", "-A", kubeconfig=file, check=False)

    def inline(pair):
        parts = {"client-certificate-data": pair.certificate, "client-key-data": pair.key}
        return {key: base64.b64encode(text.encode()).decode() for key, text in parts.items()}

    ours = Pair(authority, USER)
    ours.write(tmp_path, "user")
    for user in (inline(ours), {"client-certificate": "user.crt", "client-key": "user.key"}):
        result = status(user)
        assert result.returncode == 0, result.stderr

    refused = status(inline(Pair(authority, "nobody")))
    assert refused.returncode != 0
    assert 'User "nobody"' in refused.stderr
