"""Stands in for the Service in front of several replicas."""

import contextlib
import itertools
import select
import socket
import threading


def relay(client, server):
    """Copies bytes both ways until either end closes."""
    peers = {client: server, server: client}
    for end in peers:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select(list(peers), [], [])[0]:
            if not (data := source.recv(65536)):
                return
            peers[source].sendall(data)


class Balancer:
    """Hands each connection to the next loopback port that accepts it."""

    def __init__(self, ports):
        self._ports = ports
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            for turn in itertools.count():
                client, _ = self._listener.accept()
                threading.Thread(target=self._forward, args=(client, turn), daemon=True).start()

    def _connect(self, turn):
        ports = self._ports()
        for offset in range(len(ports)):
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", ports[(turn + offset) % len(ports)]))
        raise ConnectionRefusedError

    def _forward(self, client, turn):
        with contextlib.suppress(OSError), client, self._connect(turn) as server:
            relay(client, server)
