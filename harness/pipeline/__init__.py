"""The steps that the engine chains."""
