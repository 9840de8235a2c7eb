"""Which file of an asset is the program, and whether users could start it."""

import re

from harness.errors import BrokenRelease, SuiteError
from harness.sources.contents import Contents, Member
from harness.sources.source import matching
from harness.suite.model import Platform
from harness.text import count, some


def choose_program(stored: Contents, pattern: str | None, platform: Platform) -> tuple[str, Member]:
    linked = {link: stored.files[end] for link, end in stored.links.items() if end in stored.files}
    members = stored.files | linked
    name = _obvious(stored, platform) if pattern is None else _named(stored, pattern, members)
    if platform.target.os in ("linux", "macos") and not members[name].executable:
        raise BrokenRelease(
            "exec-bit",
            f"{name} is stored in {stored.name} without its exec bit, so users get 'Permission denied'",
            "Likely cause: it passed through actions/upload-artifact, or was packed on Windows. "
            "Run chmod +x on it just before packing.",
        )
    return name, members[name]


def _named(stored: Contents, pattern: str, members: dict[str, Member]) -> str:
    matches = matching(pattern, members)
    if len(matches) == 1:
        return matches[0]
    namesakes = [name for name in members if name.rpartition("/")[2] == pattern]
    if not matches and len(namesakes) == 1:
        return namesakes[0]
    if matches:
        problem = f"{len(matches)} files in {stored.name} match {pattern}: {some(matches, 12)}"
    elif stored.is_archive:
        programs_first = sorted(members, key=lambda name: (not members[name].is_program, name))
        problem = f"{stored.name} holds no {pattern}\n  It holds: {some(programs_first, 12)}"
    else:
        problem = f"{stored.name} is no archive, so it holds no {pattern}"
    raise BrokenRelease("asset", problem, "Correct the archive's layout, or `binary` in the suite.")


def _obvious(stored: Contents, platform: Platform) -> str:
    names = sorted(stored.files)
    if len(names) == 1:
        return names[0]
    if suffix := {"jvm": ".jar", "windows": ".exe"}.get(platform.target.os):
        programs = [name for name in names if name.lower().endswith(suffix)]
    else:
        library = re.compile(r"\.(so(\.[0-9]+)*|dylib|node)$")
        programs = [name for name in names if stored.files[name].is_program and not library.search(name)]
    if len(programs) == 1:
        return programs[0]
    raise SuiteError(
        f"{stored.name} holds {count(len(names), 'file')}, and which is the program is not obvious: "
        f"{some(programs or names, 12)}",
        f"Name it with `binary` in [platforms.{platform.name}].",
    )
