"""The process behind `native-smoke` and `python -m harness`."""

import gc
import sys


def start() -> None:
    # Neither imports nor reports leave cycles, so looking for them only slows start-up and large reports.
    gc.set_threshold(100_000)
    from harness.cli import main

    sys.exit(main())


if __name__ == "__main__":
    start()
