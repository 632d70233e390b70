"""Asking for a resize as a user or Spark's plugin would, and reading what came of it."""

from .api import ApiError
from .objects import annotations, name, quantity
from .waiting import wait_equal

WISH = "spark-kueue/resize-wish"


def _spark_container(pod):
    return pod["spec"]["containers"][-1]


def resize_patch(pod, requests=None, limits=None):
    resources = {
        kind: {resource: str(amount) for resource, amount in amounts.items()}
        for kind, amounts in (("requests", requests), ("limits", limits))
        if amounts
    }
    return {"spec": {"containers": [{"name": _spark_container(pod)["name"], "resources": resources}]}}


def resize(api, pod, dry_run=False, limits=None, **requests):
    """Returns the API server's refusal, or None. A memory request moves its limit too."""
    limits = limits or {key: value for key, value in requests.items() if key == "memory"}
    try:
        api.patch(pod, resize_patch(pod, requests, limits), "resize", "strategic", dry_run)
    except ApiError as error:
        assert error.code < 500, error
        return error.message
    return None


def ask_to_grow(api, pod, **requests):
    """The API server tries a denied patch once more if the pod changed, so a quick grant looks like a success."""
    answer = resize(api, pod, **requests)
    assert answer is None or "is queued" in answer, answer


def size(api, pod, resource="cpu", kind="requests"):
    return quantity(_spark_container(api.refresh(pod))["resources"][kind][resource])


def wait_size(api, pod, amount, resource="cpu"):
    wait_equal(lambda: size(api, pod, resource), quantity(amount), f"the {resource} of {name(pod)}")


def wish(api, pod):
    return annotations(api.refresh(pod)).get(WISH)
