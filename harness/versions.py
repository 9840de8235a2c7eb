"""The version inside a release's tag: finding it, ordering it, and `releases` filters."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from harness.errors import SuiteError

_WORD_START = r"(?<![0-9a-z])(?<![0-9]\.)"
_DATE = r"(?:19|20)[0-9]{2}(?:-[0-9]{1,2}(?![0-9])){1,2}(?:(?:[-._t][0-9]+)+z?(?![0-9a-z]))?"
_DOTTED = r"[0-9]+(?:\.[0-9]+)+"
_MAJOR_ALONE = r"(?<=v)[0-9]+(?![0-9a-z/@]|[-_]v[0-9])"  # not the v2 of v2ray or api/v2/v2.1
_NOT_IN_A_NAME = r"(?![a-z]+[-_/@])"  # as the 3 of s3sync-r25 is
# A name may hold digits too, as s3sync and 7zip do. So the likeliest form of a version is sought first.
_FORMS = (
    rf"{_WORD_START}v?(?:[0-9]+!)?({_DATE}|{_DOTTED}|{_MAJOR_ALONE})",
    rf"(?<![0-9])({_DOTTED})",
    rf"{_WORD_START}v?([0-9]++(?:_[0-9]+)*+){_NOT_IN_A_NAME}",
    rf"(?<![0-9])([0-9]++){_NOT_IN_A_NAME}",
)
_CHANNELS = ("nightly", "snapshot", "canary", "preview", "alpha", "beta", "rc")
_LABEL_RANKS = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "c": 4, "rc": 4}
_OTHER_LABEL_RANK = 3

PLACEHOLDERS = ("tag", "version", "major", "minor", "patch")
VersionKey = tuple[tuple[int, ...], int, tuple[tuple[int, int, str], ...]]


class _Tag(NamedTuple):
    """s3sync-v1.2.0-rc.1+abc, taken apart."""

    product: str  # s3sync
    version: str  # 1.2.0-rc.1+abc
    numbers: list[str]  # 1, 2, 0
    label: list[str]  # rc, 1


def _parse(tag: str) -> _Tag:
    for form in _FORMS:
        if found := re.search(form, tag, re.IGNORECASE | re.ASCII):
            product = tag[: found.start()].rstrip("-_/@. ")
            channel = [word for word in _words(product)[-1:] if word in _CHANNELS]
            label = _words(tag[found.end() :].partition("+")[0])
            numbers = [word for word in _words(found[1]) if word.isdigit()]
            return _Tag(product, tag[found.start() :].lstrip("vV"), numbers, channel + label)
    return _Tag(tag, "", [], [])


def _words(text: str) -> list[str]:
    return re.findall(r"[0-9]+|[a-z]+", text.lower())


def version_of(tag: str | None) -> str | None:
    """The tag without the name before its version: 1.2.0-rc.1 for s3sync-v1.2.0-rc.1."""
    return _parse(tag or "").version or None


def product_of(tag: str) -> str:
    """The name before the version: cli for cli/v2.0.0, and nothing for v2.0.0."""
    return _parse(tag).product


def numbers_of(tag: str) -> list[int]:
    """1, 2 and 0 for v1.2.0-rc.1."""
    return [int(number) for number in _parse(tag).numbers]


def placeholders(tag: str | None) -> dict[str, str]:
    """The values of the PLACEHOLDERS, as far as the tag has them."""
    parsed = _parse(tag or "")
    values = zip(PLACEHOLDERS, (tag, parsed.version, *parsed.numbers), strict=False)
    return {name: value for name, value in values if value}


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
    parsed = _parse(tag)
    release, words = [int(number) for number in parsed.numbers], parsed.label
    while len(release) > 1 and release[-1] == 0:
        release.pop()
    stage = 0  # a pre-release comes before its release, and a post-release after it
    if words:
        stage = 1 if words[0] == "post" else -1
    return tuple(release), stage, tuple(_word_key(word) for word in words)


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

    release = numbers_of(tag or "")
    if not release:
        raise _no_version(f"the filter releases = {releases!r} needs the release's version", tag)
    return SpecifierSet(releases).contains(".".join(map(str, release)))


def _no_version(need: str, tag: str | None) -> SuiteError:
    reason = f"the tag {tag!r} has none" if tag else "none is known"
    return SuiteError(f"{need}, and {reason}", "Name the release with --release, such as --release v1.2.3.")
