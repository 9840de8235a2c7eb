"""Versions inside release tags: their order, and `releases` filters."""

import re
from collections.abc import Iterable
from functools import cache

from harness.errors import SuiteError

_WORD_START = r"(?<![0-9a-z])(?<![0-9]\.)"
_DATE = r"(?:19|20)[0-9]{2}(?:-[0-9]{1,2}(?![0-9])){1,2}(?:(?:[-._t][0-9]+)+z?(?![0-9a-z]))?"
_DOTTED = r"[0-9]+(?:\.[0-9]+)+"
_MAJOR_ALONE = r"(?<=v)[0-9]+(?![0-9a-z/@]|[-_]v[0-9])"  # not the v2 of v2ray or api/v2/v2.1
# A name may hold digits too, as s3sync and 7zip do. So the likeliest form of a version is sought first.
_FORMS = (
    rf"{_WORD_START}v?({_DATE}|{_DOTTED}|{_MAJOR_ALONE})",
    rf"({_DOTTED})",
    rf"{_WORD_START}v?([0-9]+(?:_[0-9]+)*)",
    r"([0-9]+)",
)
_CHANNEL = r"(?:^|[^0-9a-z])(nightly|snapshot|canary|preview|alpha|beta|rc)[^0-9a-z]?v?$"
_LABEL_RANKS = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "c": 4, "rc": 4}
_OTHER_LABEL_RANK = 3

PLACEHOLDERS = ("tag", "version", "major", "minor", "patch")
VersionKey = tuple[tuple[int, ...], int, tuple[tuple[int, int, str], ...]]


def version_of(tag: str | None) -> str | None:
    """The tag from its first digit on."""
    found = re.search(r"[0-9].*", tag or "")
    return found[0] if found else None


def placeholders(tag: str | None) -> dict[str, str]:
    """The values of the PLACEHOLDERS, as far as the tag has them."""
    values = {"tag": tag} if tag else {}
    if version := version_of(tag):
        numbers = re.split(r"[^0-9.]", version)[0].split(".")
        values["version"] = version
        values.update(zip(("major", "minor", "patch"), filter(None, numbers), strict=False))
    return values


def fill(template: str, values: dict[str, str]) -> str:
    """Replace the given placeholders in one pass; other braces stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


def fill_release(template: str, tag: str | None) -> str:
    """Replace the PLACEHOLDERS, or say that the release is not known."""
    values = placeholders(tag)
    for name in PLACEHOLDERS:
        if f"{{{name}}}" in template and name not in values:
            raise _no_version(f"{template!r} needs the release's {name}", tag)
    return fill(template, values)


def version_key(tag: str) -> VersionKey:
    """Sorts tags oldest first: 1.2 = 1.2.0 < 1.10-beta < 1.10-rc.2 < 1.10-rc.10 < 1.10 < 1.10.post1."""
    release, words = _parse(tag)
    while len(release) > 1 and release[-1] == 0:
        release.pop()
    stage = 0  # a pre-release comes before its release, and a post-release after it
    if words:
        stage = 1 if words[0] == "post" else -1
    return tuple(release), stage, tuple(_word_key(word) for word in words)


def _parse(tag: str) -> tuple[list[int], list[str]]:
    """The version's numbers, and the words of its label."""
    tag = tag.lower()
    for form in _FORMS:
        if found := re.search(form, tag):
            channel = re.findall(_CHANNEL, tag[: found.start(1)])
            label = re.findall(r"[0-9]+|[a-z]+", tag[found.end() :].partition("+")[0])
            return [int(number) for number in re.findall(r"[0-9]+", found[1])], channel + label
    return [], []


def _word_key(word: str) -> tuple[int, int, str]:
    if word.isdigit():
        return 0, int(word), ""
    if word in _LABEL_RANKS:
        return 1, _LABEL_RANKS[word], ""
    return 1, _OTHER_LABEL_RANK, word


def is_prerelease(tag: str) -> bool:
    return version_key(tag)[1] < 0


def stable_tags(tags: Iterable[str]) -> list[str]:
    """Those that hold a version and are no pre-release, oldest first."""
    stable = (tag for tag in tags if version_of(tag) and not is_prerelease(tag))
    return sorted(stable, key=lambda tag: (version_key(tag), tag))


@cache
def in_releases(releases: str | None, tag: str | None) -> bool:
    """Whether a filter such as ">=0.3,<2" admits the tag. A pre-release counts as its release."""
    if releases is None:
        return True
    from packaging.specifiers import SpecifierSet

    release, _ = _parse(tag or "")
    if not release:
        raise _no_version(f"the filter releases = {releases!r} needs the release's version", tag)
    return SpecifierSet(releases).contains(".".join(map(str, release)))


def _no_version(need: str, tag: str | None) -> SuiteError:
    reason = f"the tag {tag!r} has none" if tag else "none is known"
    return SuiteError(f"{need}, and {reason}", "Name the release with --release, such as --release v1.2.3.")
