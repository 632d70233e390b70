"""What the recorded history says about whose fault a step was."""

from ..objects import annotations, has_ended, is_deleting, name, owners, role, uid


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
