"""The engine for rules that are linear in real parameters."""

from rashomon_sym.engines.linear.engine import LinearEngine

__all__ = ["LinearEngine"]
