import sys

# Elsewhere test_under_wine.py hands test_runner.py to Windows CPython.
collect_ignore = ["test_under_wine.py" if sys.platform == "win32" else "test_runner.py"]
