"""Writes suites and cases from what a binary printed."""
