"""The engine for polynomials and unions of intervals on one column. Nothing in it is compiled."""

from rashomon_sym.engines.segments.engine import SegmentEngine

__all__ = ["SegmentEngine"]
