"""Stand-ins for the Spark operator, the Spark driver and the kubelet.

Annotations named stand-in/<knob> steer them. docs/testing.md lists the knobs.
"""

import logging

from .driver import Driver
from .kubelet import Kubelet
from .operator_applications import ApplicationOperator
from .operator_clusters import ClusterOperator

EVERY_STAND_IN = (ApplicationOperator, ClusterOperator, Driver, Kubelet)


class StandIns:
    def __init__(self, api, mirrors, log_file, kinds):
        self.log = logging.Logger("stand-ins")
        self._handler = logging.FileHandler(log_file)
        self._handler.setFormatter(logging.Formatter("%(asctime)s %(threadName)s: %(message)s"))
        self.log.addHandler(self._handler)
        self._loops = [kind(api, mirrors, self.log) for kind in kinds]

    def start(self):
        for loop in self._loops:
            loop.start()

    def stop(self):
        for loop in self._loops:
            loop.stop()
        self._handler.close()

    def take_faults(self):
        """Tracebacks of the stand-ins' own bugs since the last call."""
        return [loop.faults.pop() for loop in self._loops for _ in range(len(loop.faults))]
