"""Verdicts over many results: drift from a pinned baseline, flakes, bisection and the canary."""
