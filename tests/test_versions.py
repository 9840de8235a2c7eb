from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from harness.errors import SuiteError
from harness.versions import fill_release, in_releases, is_prerelease, product_of, version_key, version_of

versions = st.builds(
    "{}{}".format,
    st.lists(st.sampled_from(["0", "1", "2", "10"]), min_size=1, max_size=4).map(".".join),
    st.sampled_from(["", "a1", "-alpha.2", "b1", "-beta.10", "rc2", "-rc.10", ".dev1", ".post1"]),
)


@given(versions, versions)
def test_the_order_agrees_with_packaging(left, right):
    assert (version_key(f"v{left}") < version_key(f"tool-{right}")) == (Version(left) < Version(right))
    assert is_prerelease(left) == Version(left).is_prerelease


def test_labels_that_packaging_cannot_read_are_prereleases():
    assert sorted(["1.0.0", "1.0.0-SNAPSHOT", "0.9.0+build.7"], key=version_key) == [
        "0.9.0+build.7",
        "1.0.0-SNAPSHOT",
        "1.0.0",
    ]


@pytest.mark.parametrize(
    "tags",
    [
        ["s3sync-v1.9.0", "s3sync-v1.10.0", "s3sync-v2"],
        ["7zip-9.20", "7zip-23.01"],
        ["log4j-2", "log4j-10"],
        ["v2ray-v4.9", "v2ray-v5.1"],
        ["api/v2/v2.9.0", "api/v2/v2.10.0"],
        ["python3.11-v1.9", "python3.11-v1.10"],
        ["go1.9", "go1.21.0"],
        ["r9", "r25"],
        ["curl-8_9_1", "curl-8_10_0"],
        ["2025-12-31", "2026-01-05", "2026-01-05.1", "2026-01-05-2", "2026-02"],
        ["RELEASE.2026-01-05T09-17-24Z", "RELEASE.2026-01-05T22-01-00Z"],
    ],
    ids=lambda tags: tags[0],
)
def test_dates_and_names_with_digits_are_releases_in_order(tags):
    assert not any(map(is_prerelease, tags))
    assert all(older < newer for older, newer in pairwise(map(version_key, tags)))


@pytest.mark.parametrize(
    "tag", ["s3sync-v1.0.0-rc.1", "2026-01-05-rc.1", "2026-01-05-1a2b3c", "nightly-2026-01-05", "v1.0.0-1"]
)
def test_their_prereleases_are_still_told(tag):
    assert is_prerelease(tag)


@pytest.mark.parametrize(
    ("tag", "product", "version", "major"),
    [
        ("v1.2.0", "", "1.2.0", "1"),
        ("V1.2.0+Build.7", "", "1.2.0+Build.7", "1"),
        ("s3sync-v1.2.0", "s3sync", "1.2.0", "1"),
        ("k9s-1.2", "k9s", "1.2", "1"),
        ("cli/v2.0.0", "cli", "2.0.0", "2"),
        ("@scope/pkg2@1.2.3", "@scope/pkg2", "1.2.3", "1"),
        ("b2-v1.0.0-rc.1", "b2", "1.0.0-rc.1", "1"),
        ("1!2.0", "", "1!2.0", "2"),
        ("go1.21.0", "go", "1.21.0", "1"),
        ("v20250514", "", "20250514", "20250514"),
        ("r25", "r", "25", "25"),
        ("r25b", "r", "25b", "25"),
        ("s3sync-r25", "s3sync-r", "25", "25"),
        ("7zip-25", "7zip", "25", "25"),
        ("s3sync-2026-01-05", "s3sync", "2026-01-05", "2026"),
    ],
)
def test_a_tag_is_a_product_and_a_version(tag, product, version, major):
    assert (product_of(tag), version_of(tag)) == (product, version)
    assert fill_release("{version} {major}", tag) == f"{version} {major}"


def test_a_filter_reads_the_same_version():
    assert in_releases("<2", "s3sync-v1.0.0")
    assert in_releases(">=2026.1.5", "2026-01-05")


def test_a_prerelease_counts_as_its_release_in_a_filter():
    assert in_releases(">=0.4", "v0.4.0-rc.1")
    assert not in_releases("<0.4", "v0.4.0-rc.1")


@pytest.mark.parametrize("tag", [None, "nightly", "s3sync-nightly"])
def test_an_unknown_version_is_the_calls_fault(tag):
    with pytest.raises(SuiteError, match="needs the release's version"):
        in_releases(">=1", tag)
    with pytest.raises(SuiteError, match="needs the release's version"):
        fill_release("tool-{version}", tag)


def test_only_known_placeholders_are_replaced():
    assert fill_release('{tag} {version} {major} {"a": {b}} {}', "cli-v2.1") == 'cli-v2.1 2.1 2 {"a": {b}} {}'


def test_minor_and_patch_are_the_tags_own():
    assert fill_release("{major} {minor} {patch}", "v1.11.2-rc.3") == "1 11 2"
    with pytest.raises(SuiteError, match="needs the release's patch"):
        fill_release("{patch}", "v1.11-rc.3")
