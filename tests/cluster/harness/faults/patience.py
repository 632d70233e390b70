"""Waiting in a cluster where any call may fail."""

from ..api import UNREACHABLE, ApiError
from ..waiting import TIMEOUT, wait_for

FAILED_CALL = (ApiError, *UNREACHABLE)


def eventually(condition, what):
    """Like `wait_for`, but a failed call means "not yet"."""
    __tracebackhide__ = True

    def attempt():
        try:
            return condition()
        except FAILED_CALL as error:
            raise AssertionError(repr(error)) from error

    # After a restart of the API server, Kubernetes' own controllers back off for up to a minute.
    return wait_for(attempt, what, 4 * TIMEOUT)
