"""A seeded run of faults against jobs that keep changing. docs/promises.md describes it."""

from .run import FaultRun

__all__ = ["FaultRun"]
