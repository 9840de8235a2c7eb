"""Guesses a report's shape from samples of it."""
