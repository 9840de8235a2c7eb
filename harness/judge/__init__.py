"""Judges what a run did. Nothing here starts a process, so sabotage can judge a corrupted run."""
