"""A real control plane with the real Kueue and spark-kueue, and stand-ins for the rest."""

from .api import ApiError
from .cluster import Cluster
from .space import Space
from .specs import application, dynamic, elastic, reserve_max, spark_cluster
from .waiting import stays, wait_equal, wait_for

__all__ = [
    "ApiError",
    "Cluster",
    "Space",
    "application",
    "dynamic",
    "elastic",
    "reserve_max",
    "spark_cluster",
    "stays",
    "wait_equal",
    "wait_for",
]
