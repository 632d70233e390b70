"""What the recorded history says about whose fault a step was."""

from ..objects import annotations, dig, has_ended, is_deleting, is_gated, labels, name, owners, role, uid
from .users import cpu_of

POOL = "spark-kueue/pool"


def _grown_by_a_user(pod):
    managers = dig(pod, "metadata", "managedFields", default=[])
    return cpu_of(pod) > 1 and any((m["manager"], m.get("subresource")) == ("harness", "resize") for m in managers)


def without_slipped_pods(changes):
    """Leaves out what got past a hook that did not answer. Any excess that remains is spark-kueue's doing.

    A pod that was born without the gate counts from the moment that spark-kueue gives it a pool.
    """
    gated, grown = set(), set()
    for obj, deleted in changes:
        if obj["kind"] == "Pod":
            if is_gated(obj):
                gated.add(uid(obj))
            if _grown_by_a_user(obj):
                grown.add(uid(obj))
        slipped = obj["kind"] == "Pod" and (uid(obj) in grown or (uid(obj) not in gated and POOL not in labels(obj)))
        yield obj, deleted or slipped


def lost_drivers(changes, disturbed):
    """The drivers and masters that stopped although no user had asked for it."""
    excused, lost = set(), {}
    for pod, deleted in changes:
        if pod["kind"] != "Pod" or role(pod) not in ("driver", "master"):
            continue
        if "stand-in/finish" in annotations(pod) or any(owner["uid"] in disturbed for owner in owners(pod)):
            excused.add(uid(pod))
        if uid(pod) not in excused and (deleted or is_deleting(pod) or has_ended(pod)):
            lost[uid(pod)] = name(pod)
    return list(lost.values())
