"""Whether a package is whole: it holds what its own metadata names, and what its last release held."""
