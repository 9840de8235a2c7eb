import pytest

from harness.judge.version import guess_expect, says_version, stated_version
from testkit.command import smoke
from testkit.suites import RELEASE, script_suite

# How update checkers word it, with {} for the release that they offer.
NOTICES = [
    "A new version, {}, is available.",
    "tool {} is available, see the changelog",
    "\nA new release of tool is available: 0.1.0 → {0}\nhttps://example.com/releases/tag/v{0}",
    "Your version of tool is out of date! The latest version\nis {}. You can update by downloading it",
    "│ Update available 0.1.0 → {0} │\n│ Run npm i -g tool@{0} │",
    "[notice] A new release of tool is available\n[notice] To update, run: pip install tool=={}",
    "Latest: {}",
    "Please upgrade to v{}",
]


@pytest.mark.parametrize(
    "text",
    [
        *("0.3.1", "tool v0.3.1", "tool/0.3.1 (x)", "0.3.1+abc", "it is 0.3.1.", "tool-0.3.1"),
        *(
            "0.3.1.git.kitware.jobserver-1",
            "v0.3.1-e27a6760c55+extended linux/amd64",
            "git version 0.3.1.windows.1",
            "0.3.1.Final",
            "\x1b[1m0.3.1\x1b[m",
        ),
        "Go version: 1.22.0\nVersion: 0.3.1",
        "Erlang/OTP 25 [erts-13.1.5]\n\nElixir 0.3.1",
        "2026.01.05 10:00 INFO starting\n0.3.1",
        "tool 0.3 (0.3.1)",
        "tool 0.3.1 (latest)",
        "tool 0.3.1 (update available: 0.4.0)",
        "You are running the latest version 0.3.1",
        "Latest version: 0.4.0, current version: 0.3.1",
        "Installed: 0.3.1\nLatest: 0.3.1",
        "cargo-update 0.3.1",
    ],
)
def test_a_tool_says_its_version(text):
    assert says_version(text, "0.3.1", "/bin/tool")


@pytest.mark.parametrize(
    "text",
    [
        *("0.3.1-4-ge27a676", "0.3.1-e27a676-dirty", "0.3.1-20310102"),
        *("10.3.1", "0.3.10", "1.0.3.1", "0.3.1.2", "0.3.1-SNAPSHOT", "0.3.1rc1", "0x3y1"),
        *("0.3.1.dev0", "0.3.1.RC1", "0.3.1.Beta2", "usage: java -jar a-0.3.1.jar"),
        "tool 0.3.0\nlibparse 0.3.1",
        "Version: 0.3.0 (built with sdk 0.3.1)",
        "tool 0.3.0\nEine neue Fassung liegt bereit: 0.3.1",
    ],
)
def test_another_version_is_not_taken_for_it(text):
    assert not says_version(text, "0.3.1", "/bin/tool")


@pytest.mark.parametrize("notice", NOTICES)
def test_a_notice_of_an_update_neither_passes_nor_fails_the_check(notice):
    for own in ("The Tool 2.3.0", "tool dev"):
        assert not says_version(f"{own}\n{notice.format('2.4.0')}", "2.4.0", "tool")
    for text in (f"tool 2.4.0\n{notice}", f"{notice}\nThe Tool 2.4.0"):
        assert says_version(text.format("2.5.0"), "2.4.0", "tool")


def test_words_in_expect_choose_among_versions():
    assert says_version("tool 1.0 (release 2024.1)", "release 2024.1", "tool")


@pytest.mark.parametrize(
    ("output", "tag", "stated", "expect"),
    [
        ("1.11.1.git.kitware.jobserver-1", "1.11.1.4", "1.11.1", "{major}.{minor}.{patch}"),
        ("Closure Compiler\nVersion: v20260830", "20260830.0.0", "20260830", "{major}"),
        ("This is perl 5, version 36, subversion 0 (v5.36.0)", "5.36.0", "5.36.0", "{version}"),
        ("jq-1.7", "1.7.0", "1.7", "{major}.{minor}"),
        ("tool 1.0.0-rc.2", "1.0.0rc2", "1.0.0-rc.2", "{version}"),
        ("tool 1.0.0-rc.1", "1.0.0rc2", "1.0.0-rc.1", None),
        ("tool 2.3.0\n2.4.0 is available", "v2.4.0", "2.3.0", None),
        ("Version: dev", "1.27.0", None, None),
    ],
)
def test_the_way_that_a_tool_words_its_version_is_found(output, tag, stated, expect):
    assert stated_version(output, "tool") == stated
    assert guess_expect(output, tag, "tool") == expect


@pytest.mark.parametrize(
    ("printed", "expect", "release", "code"),
    [
        ("tool 2.3.0\nA new version 2.4.0 is available", "{version}", "2.4.0", 1),
        ("s3sync 1.2.0", "{version}", "s3sync-v1.2.0", 0),
        ("1.11.1.git.kitware", "{major}.{minor}.{patch}", "1.11.1.4", 0),
        ("1.11.1.git.kitware", "{major}.{minor}.{patch}", "1.11.2.4", 1),
    ],
)
def test_the_version_check_of_a_run(tmp_path, printed, expect, release, code):
    files = {
        "smoke.toml": f'{RELEASE}[version]\nexpect = "{expect}"\n',
        "one/case.toml": 'stdout_matches = "1|2"',
    }
    done = smoke("run", script_suite(tmp_path, f"echo '{printed}'", files), "--release", release).expect(code)
    assert ("does not say that it is" in done.text) == bool(code)
