"""The engine for decision trees."""

from rashomon_sym.engines.trees.engine import TreeEngine

__all__ = ["TreeEngine"]
