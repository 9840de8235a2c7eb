"""Versions inside release tags: their order, and `releases` filters."""

import re
from functools import cache

from harness.errors import SuiteError

_VERSION = re.compile(r"(?P<release>[0-9]+(?:\.[0-9]+)*)(?P<label>[^+]*)")
_LABEL_RANKS = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "c": 4, "rc": 4}
_OTHER_LABEL_RANK = 3

VersionKey = tuple[tuple[int, ...], int, tuple[tuple[int, int, str], ...]]


def version_of(tag: str | None) -> str | None:
    """The tag from its first digit on."""
    found = re.search(r"[0-9].*", tag or "")
    return found[0] if found else None


def placeholders(tag: str | None) -> dict[str, str]:
    """The values of {tag}, {version} and {major}, as far as they are known."""
    values = {"tag": tag} if tag else {}
    if version := version_of(tag):
        values |= {"version": version, "major": re.split(r"[^0-9]", version)[0]}
    return values


def fill(template: str, values: dict[str, str]) -> str:
    """Replace the given placeholders in one pass; other braces stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


def fill_release(template: str, tag: str | None) -> str:
    """Replace {tag}, {version} and {major}, or say that the release is not known."""
    values = placeholders(tag)
    for name in ("tag", "version", "major"):
        if f"{{{name}}}" in template and name not in values:
            raise _no_version(f"{template!r} needs the release's {name}", tag)
    return fill(template, values)


def version_key(tag: str) -> VersionKey:
    """Sorts tags oldest first: 1.2 = 1.2.0 < 1.10-beta < 1.10-rc.2 < 1.10-rc.10 < 1.10 < 1.10.post1."""
    found = _VERSION.search(tag)
    if not found:
        return (), 0, ()
    release = [int(part) for part in found["release"].split(".")]
    while len(release) > 1 and release[-1] == 0:
        release.pop()
    words = re.findall(r"[0-9]+|[a-z]+", found["label"].lower())
    stage = 0 if not words else 1 if words[0] == "post" else -1
    return tuple(release), stage, tuple(_word_key(word) for word in words)


def _word_key(word: str) -> tuple[int, int, str]:
    if word.isdigit():
        return 0, int(word), ""
    return 1, _LABEL_RANKS.get(word, _OTHER_LABEL_RANK), "" if word in _LABEL_RANKS else word


def is_prerelease(tag: str) -> bool:
    return version_key(tag)[1] < 0


@cache
def in_releases(releases: str | None, tag: str | None) -> bool:
    """Whether a filter such as ">=0.3,<2" admits the tag. A pre-release counts as its release."""
    if releases is None:
        return True
    from packaging.specifiers import SpecifierSet

    found = _VERSION.search(tag or "")
    if not found:
        raise _no_version(f"the filter releases = {releases!r} needs the release's version", tag)
    return SpecifierSet(releases).contains(found["release"])


def _no_version(need: str, tag: str | None) -> SuiteError:
    reason = f"the tag {tag!r} has none" if tag else "none is known"
    return SuiteError(f"{need}, and {reason}", "Name the release with --release, such as --release v1.2.3.")
