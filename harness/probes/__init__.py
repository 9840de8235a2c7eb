"""Ways to find what no case foresaw: variants, parity, coverage and sabotage."""
