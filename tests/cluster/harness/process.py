"""Background processes, known by pid files so that a later command can end them."""

import contextlib
import ipaddress
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from .api import UNREACHABLE, ApiError
from .waiting import wait_for

START_TIMEOUT = 300
_LISTEN = "0A"
_claims = []


def free_port():
    """Below the ephemeral range, so that no outgoing connection takes it during a restart.

    This process keeps the UDP port of the same number, which tells other workers that the TCP port is taken
    while nothing listens on it.
    """
    while True:
        address = ("127.0.0.1", random.SystemRandom().randrange(12000, 32000))
        with socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as claim, contextlib.suppress(OSError):
            probe.bind(address)
            claim.bind(address)
            _claims.append(claim.dup())
            return address[1]


def _start_time(pid):
    """Tells a process from a later one with the same id. None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    return None if state == "Z" and threads == "1" else started


def _host(local_address):
    """From the kernel's notation: 32-bit words in hexadecimal, in the machine's byte order."""
    words = re.findall(".{8}", local_address.partition(":")[0])
    address = ipaddress.ip_address(b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words))
    return str(getattr(address, "ipv4_mapped", None) or address)


class Process:
    def __init__(self, directory, name, detached=False):
        """Unless `detached`, the process ends with this one."""
        self.name = name
        self.log_file = directory / f"{name}.log"
        self._pid_file = directory / f"{name}.pid"
        self._detached = detached
        self._child = None

    def start(self, command, env=None):
        """`env` changes the environment. None as a value removes a variable."""
        if self.pid:
            raise RuntimeError(f"{self.name} is running already")
        # The kernel sends the signal when the starting *thread* ends.
        if not self._detached and threading.current_thread() is threading.main_thread() and shutil.which("setpriv"):
            command = ["setpriv", "--pdeathsig", "KILL", *command]
        with self.log_file.open("ab") as log:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log_file.parent,
                env={key: str(value) for key, value in {**os.environ, **(env or {})}.items() if value is not None},
                start_new_session=True,
            )
        self._pid_file.write_text(f"{self._child.pid} {_start_time(self._child.pid)}")

    @property
    def pid(self):
        """None unless it is running."""
        try:
            pid, started = self._pid_file.read_text().split()
        except (FileNotFoundError, ValueError):
            return None
        return int(pid) if _start_time(pid) == started else None

    @property
    def exit_code(self):
        return self._child.poll()

    @property
    def died(self):
        """Whether it has ended without `stop` or `kill`."""
        return self._pid_file.exists() and not self.pid

    def listening_hosts(self):
        """The addresses of its listening TCP sockets."""
        sockets = set()
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                sockets.add(os.readlink(descriptor))
        tables = [table for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if table.exists()]
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        return {_host(row[1]) for row in rows if row[3] == _LISTEN and f"socket:[{row[9]}]" in sockets}

    def log(self):
        return self.log_file.read_text(errors="replace")

    def send(self, number):
        if pid := self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, number)

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code if this object started the process."""
        self.send(number)
        self.send(signal.SIGCONT)
        wait_for(lambda: not self.pid, f"{self.name} to end")
        self._pid_file.unlink(missing_ok=True)
        return self._child.wait() if self._child else None

    def kill(self):
        self.stop(signal.SIGKILL)

    def wait_until(self, ready, what="be ready"):
        """Fails at once, with the end of the log, if the process ends meanwhile."""

        def check():
            if not self.pid:
                raise RuntimeError(f"{self.name} has ended. The end of {self.log_file}:\n{self.log()[-3000:]}")
            try:
                return ready()
            except (ApiError, *UNREACHABLE) as error:
                raise AssertionError(str(error)) from error

        return wait_for(check, f"{self.name} to {what} (see {self.log_file})", START_TIMEOUT)


def kill_all(directory):
    for pid_file in sorted(directory.glob("*.pid"), key=lambda file: -file.stat().st_mtime_ns):
        Process(directory, pid_file.stem).kill()
