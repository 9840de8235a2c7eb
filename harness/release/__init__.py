"""A release: where its files come from, what they are, what they are held to, and how they are installed."""
