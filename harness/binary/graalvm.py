"""What a GraalVM image states about itself. These strings survive stripping."""

import re
from mmap import mmap

from msgspec.structs import replace

from harness.binary.facts import Facts

_VERSION = rb"com\.oracle\.svm\.core\.VM=([ -~]{1,100})"
_FEATURES = rb"CPU features that are required by the image: \[([A-Z0-9_, ]{1,2000})\]"
# Every image names the class FallbackExecutor. Only a fallback image holds its code, with this string.
_FALLBACK = b"FALLBACK_EXECUTOR_VERBOSE"


def add_graalvm(facts: Facts, data: mmap, start: int, end: int, *, has_heap: bool) -> Facts:
    """`facts` are those of the one architecture that lies between `start` and `end`."""
    version = re.compile(_VERSION).search(data, start, end)
    if not version and not has_heap:
        return facts
    lists = re.compile(_FEATURES).findall(data, start, end)
    features = dict.fromkeys(name for found in lists for name in found.decode().replace(",", " ").split())
    return replace(
        facts,
        graalvm=version[1].decode() if version else "unknown version",
        cpu_features={facts.architectures[0]: list(features)} if features else {},
        fallback=data.find(_FALLBACK, start, end) >= 0,
    )
