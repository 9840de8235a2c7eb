"""Facts as rows for people to read."""

from collections.abc import Mapping
from typing import Any

from harness.binary.cpu import level_of
from harness.sizes import format_size


def describe_facts(facts: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Labels and texts, from facts as a result stores them. What is not known gets no row."""
    get = facts.get
    rows = {
        "Format": " ".join([get("format") or "", " + ".join(get("architectures") or [])]).strip(),
        "Problem": get("problem"),
        "Size": format_size(facts["size"]) if get("size") else None,
        "Packed": get("packed") and f"with {get('packer') or 'a packer'}, which hides what it needs",
        "Linking": _linking(facts),
        "glibc": get("min_glibc"),
        "macOS": get("min_macos"),
        "Libraries": _libraries(facts),
        "Shipped": ", ".join(get("shipped_libraries") or []),
        "Processor": _processor(facts),
        "GraalVM": get("graalvm") and facts["graalvm"] + (" (fallback image)" if get("fallback") else ""),
    }
    return [(label, str(text)) for label, text in rows.items() if text]


def _linking(facts: Mapping[str, Any]) -> str | None:
    if facts.get("static") is None:
        return None
    return "static" if facts["static"] else ", ".join(filter(None, ["dynamic", facts.get("libc")]))


def _libraries(facts: Mapping[str, Any]) -> str | None:
    if libraries := facts.get("libraries"):
        return ", ".join(libraries)
    return "only the system's own" if facts.get("system_libraries") and not facts.get("packed") else None


def _processor(facts: Mapping[str, Any]) -> str | None:
    stated = (facts.get("cpu_features") or {}).items()
    if levels := [level_of(architecture, names) or " ".join(names) for architecture, names in stated]:
        return ", ".join(levels)
    return f"{facts['isa_level']} at least" if facts.get("isa_level") else None
