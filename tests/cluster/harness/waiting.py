"""Waiting for a condition, never for a length of time."""

import inspect
import os
import time

# Generous, since it only costs time when a test fails.
TIMEOUT = float(os.environ.get("SPARK_KUEUE_TEST_TIMEOUT", "60"))


def _describe(condition, what):
    if what:
        return what
    if inspect.ismethod(condition):
        return condition.__qualname__
    try:
        return " ".join(inspect.getsource(condition).split())
    except (OSError, TypeError):
        return repr(condition)


def wait_for(condition, what=None, timeout=None):
    """Returns the first true value of `condition()`. An AssertionError in it means "not yet"."""
    __tracebackhide__ = True
    timeout = timeout or TIMEOUT
    deadline = time.monotonic() + timeout
    pause = 0.03
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for: {_describe(condition, what)}\nlast seen: {last}")
        time.sleep(pause)
        pause = min(pause * 1.4, 0.3)


def wait_equal(read, expected, what=None, timeout=None):
    """Waits until `read() == expected`, and names the last value if it never is."""
    __tracebackhide__ = True

    def equal():
        value = read()
        assert value == expected, f"{value!r:.1000}, not {expected!r}"
        return True

    wait_for(equal, _describe(read, what), timeout)


def stays(condition, seconds=2, what=None):
    """Fails if `condition()` turns false within `seconds`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        assert condition(), f"no longer true: {_describe(condition, what)}"
        if time.monotonic() > deadline:
            return
        time.sleep(0.2)
