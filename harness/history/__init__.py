"""Verdicts over many results: drift from a pinned baseline, flakes, bisection and the canary."""

from harness.history.tracking import track

__all__ = ["track"]
