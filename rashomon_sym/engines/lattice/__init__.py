"""The engine for linear rules whose parameters take finitely many values."""

from rashomon_sym.engines.lattice.engine import LatticeEngine

__all__ = ["LatticeEngine"]
