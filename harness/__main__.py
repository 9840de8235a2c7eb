"""The process behind `native-smoke` and `python -m harness`."""

import gc
import sys


def start() -> None:
    # Neither imports nor reports leave cycles, so looking for them only slows start-up and large reports.
    gc.set_threshold(100_000)
    from harness.cli import main

    code = main()
    gc.freeze()  # or Python would look once more as it exits
    sys.exit(code)


if __name__ == "__main__":
    start()
