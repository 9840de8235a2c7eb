"""A release pipeline's parts: its jobs, its gate, and reports that other jobs saved."""
