"""The static audit of a GraalVM build: what its jar will ask for, and what it was given."""
