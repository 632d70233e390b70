"""Runs a program in a network namespace of its own, for one that listens on every interface.

    unshare --map-root-user --net python isolated.py FOLDER OUT_PORT IN_PORT COMMAND...

The namespace has only loopback. Two Unix sockets in FOLDER carry its connections to OUT_PORT outside,
and those from outside to its IN_PORT. `Bridge` is the end that stays outside.
"""

import contextlib
import fcntl
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

_SET_FLAGS, _UP = 0x8914, 1


def _socket(address):
    return socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _relay(client, target):
    with client, _socket(target) as server, contextlib.suppress(OSError):
        server.connect(target)
        back = threading.Thread(target=_copy, args=(server, client), daemon=True)
        back.start()
        _copy(client, server)
        back.join()


def _forward(address, target):
    listener = _socket(address)
    listener.bind(address)
    listener.listen()

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=_relay, args=(listener.accept()[0], target), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener


class Bridge:
    def __init__(self, folder, out_port, in_port):
        self._arguments = [folder, out_port, in_port]
        self._listeners = [
            _forward(f"{folder}/out", ("127.0.0.1", out_port)),
            _forward(("127.0.0.1", in_port), f"{folder}/in"),
        ]

    def command(self, words):
        return ["unshare", "--map-root-user", "--net", sys.executable, "-P", __file__, *self._arguments, *words]

    def close(self):
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()


def main(folder, out_port, in_port, *command):
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        sys.exit("this is not a new network namespace")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    _forward(("127.0.0.1", int(out_port)), f"{folder}/out")
    _forward(f"{folder}/in", ("127.0.0.1", int(in_port)))
    sys.exit(subprocess.run(["setpriv", "--pdeathsig", "KILL", *command], check=False).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
