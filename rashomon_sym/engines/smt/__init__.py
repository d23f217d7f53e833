"""The general engine, on z3."""

from rashomon_sym.engines.smt.engine import SmtEngine

__all__ = ["SmtEngine"]
