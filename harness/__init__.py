"""native-smoke tests the bytes that users download."""

__version__ = "0.1.0"
