"""Processor levels, in the feature names that a GraalVM image uses."""

from collections.abc import Sequence

from harness.platforms import CPU_LEVELS

_ADDED_BY_LEVEL = {
    "x86-64": "CX8 CMOV FXSR MMX SSE SSE2 TSC",
    "x86-64-v2": "SSE3 SSSE3 SSE4_1 SSE4_2 POPCNT",
    "x86-64-v3": "AVX AVX2 BMI1 BMI2 F16C FMA LZCNT VZEROUPPER",
    "x86-64-v4": "AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL",
    "armv8-a": "FP ASIMD",
    "armv8.1-a": "CRC32 LSE",
    "armv8.2-a": "DCPOP",
}


def beyond(level: str, architecture: str, features: Sequence[str]) -> list[str]:
    """The features that a processor of this level may lack."""
    levels = CPU_LEVELS[architecture]
    present = {name for older in levels[: levels.index(level) + 1] for name in _ADDED_BY_LEVEL[older].split()}
    return [name for name in features if name not in present]


def level_of(architecture: str, features: Sequence[str]) -> str | None:
    """The oldest level that has them all. After -march=native there may be none."""
    levels = CPU_LEVELS.get(architecture, ())
    return next((level for level in levels if not beyond(level, architecture, features)), None)
