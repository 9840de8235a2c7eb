"""`version`: the binary says that it is the release it was shipped as."""

import ntpath
import re

from harness.judge.outcome import Observation, check_ending, check_error_text
from harness.result import Check
from harness.text import decoded, first_lines, without_colour
from harness.versions import fill, is_prerelease, placeholders, version_key

_UNFINISHED = r"(?:alpha|beta|rc|pre|preview|dev|post|snapshot|nightly|canary|dirty|[abm](?=[0-9]))(?![a-z])"
_VERSION = (
    rf"(?<![0-9.])[0-9]{{1,20}}+(?:\.[0-9]{{1,20}}+){{1,5}}+(?i:[-.]?{_UNFINISHED}(?:\.?[0-9]{{1,20}}+)?)?"
)
# A notice of another release. It ends with its line, or where it turns to the installed version.
_NOTICE = (
    r"(?i)(?:(?<![\w-])(?:(?:new|newer|newest|latest)\s+(?:[\w-]{1,40}\s+)?(?:version|release)\b(?:\s+is\b)?"
    r"|(?:latest|newest|available)(?=[: ]+(?:is )?v?[0-9])|(?:update|upgrade)s?(?: is)? (?:available|to)\b)"
    r"|(?<=[0-9]) {1,3}(?:->|=>|→)"
    rf"|{_VERSION} (?:(?:is )?(?:now )?available|is (?:now )?out|has been released)\b)"
    r"(?:(?!\b(?:current|installed|you have|running|using)).)*"
)
_UP_TO_DATE = r"(?i)\b(?:running|using|on|have|is) the (?:latest|newest)\b"
_HOW_TO_UPDATE = r"(?i)://\S+|@v?[0-9]\S*|\b(?:install|upgrade|download)\b.*"
# Right after a version, it says what was built. `git describe` puts a count first if that is no release.
_COMMIT = r"-(?![0-9]+\b)[0-9a-f]{7,40}(?![\w-]|\.\w)"
_LONGEST_OUTPUT = 1_000_000


def check_version(expected: str, exit_code: int, seen: Observation, *, or_later: bool = False) -> Check:
    crash = check_ending(seen) or check_error_text(seen)
    if crash.verdict != "pass":
        return Check("version", crash.verdict, f"asked for its version, {crash.message}", crash.hint)
    output = _without_own_name(f"{decoded(seen.stdout)}\n{decoded(seen.stderr)}", seen.binary, expected)
    if seen.exit_code != exit_code:
        message = f"asked for its version, it exited {seen.exit_code}, not {exit_code}{first_lines(output)}"
        return Check("version", "fail", message, "Check args and exit_code under [version].")
    if says_version(output, expected, seen.binary):
        return Check("version", "pass", expected)
    stated = stated_version(output, seen.binary) if or_later else None
    if stated and version_key(stated) > version_key(expected):
        message = f"it says that it is {stated}, which is later than the suite's {expected}"
        return Check("version", "warn", message, "Name the release with --release, to run or to accept.")
    return Check(
        "version",
        "fail",
        f"it does not say that it is {expected}{first_lines(output) or '; it printed nothing'}",
        "Likely cause: the version was not raised before the build, or an older build was uploaded.\n"
        "If it words its version another way, set expect under [version].",
    )


def is_later_version(check: Check) -> bool:
    return (check.check, check.verdict) == ("version", "warn")


def says_version(output: str, expected: str, binary: str = "") -> bool:
    """Whether a tool gives `expected` as its own version, and not as an update's or a library's."""
    output = without_colour(output)
    if not re.fullmatch(r"v?[0-9][\w.+-]*\w", expected):  # the suite's own words settle which is meant
        return holds_token(output, expected)
    output = _without_notices(output)
    own = _own_version(output, binary)
    if own and is_prerelease(own) and version_key(own) == version_key(expected):
        return True  # PyPI spells 1.0.0-rc.1 as 1.0.0rc1
    numbers = [re.findall(r"0*([0-9]+)", version) for version in (own or "", expected)]
    if "." in expected and any(one != other for one, other in zip(*numbers, strict=False)):
        return False
    return holds_token(output, expected)


def stated_version(output: str, binary: str = "") -> str | None:
    """The likeliest version in what a tool prints, without a leading v."""
    output = _without_notices(without_colour(output))
    if own := _own_version(output, binary):
        return own
    bare_number = r"(?:(?<=\bv)|(?<=[Vv]ersion )|(?<=[Vv]ersion: ))[0-9]+\b"
    found = re.search(_VERSION, output) or re.search(bare_number, output)
    return found[0] if found else None


def guess_expect(output: str, tag: str, binary: str = "") -> str | None:
    """The `expect` under [version] that this output meets for the tag. None if it names another release."""
    values = placeholders(tag)
    if "version" not in values:
        return None
    if says_version(_without_own_name(output, binary, values["version"]), values["version"], binary):
        return "{version}"
    # A package may count further than its tool does: the wheel 1.11.1.4 of ninja 1.11.1.
    stated = stated_version(output, binary)
    for template in ("{major}.{minor}.{patch}", "{major}.{minor}", "{major}"):
        if fill(template, values) == stated and says_version(output, stated, binary):
            return template
    return None


def holds_token(text: str, token: str) -> bool:
    """0.3.1 is in v0.3.1, 0.3.1+abc and 0.3.1.git.abc, but not in 10.3.1, 0.3.1.2 or 0.3.1-SNAPSHOT."""
    pattern = re.escape(token)
    if token[0].isalnum():
        pattern = r"(?:(?<![0-9A-Za-z])|(?<=[vV]))(?<![0-9]\.)" + pattern
    if token[-1].isalnum():
        goes_on = rf"-?[0-9A-Za-z]|\.[0-9]|(?i:\.{_UNFINISHED}|\.(?:x|jar|exe|tar|tgz|zip|whl)\b)"
        pattern += f"(?:{_COMMIT}|(?!{goes_on}))"
    return re.search(pattern, text) is not None


def _without_own_name(output: str, binary: str, expected: str) -> str:
    """A usage message may hold the binary's path or file name, and either of those the version."""
    name = ntpath.basename(binary).removesuffix(".exe")
    if name != binary:
        output = output.replace(binary, "{binary}")
    if expected in name and name not in expected:
        output = output.replace(name, "{its file name}")
    return output


def _without_notices(output: str) -> str:
    output = re.sub(_UP_TO_DATE, "", output[:_LONGEST_OUTPUT])
    notice = re.search(_NOTICE, output)
    if not notice:
        return output
    rest = re.sub(_NOTICE, " ", output[notice.start() :])
    return output[: notice.start()] + re.sub(_HOW_TO_UPDATE, " ", rest)


def _own_version(output: str, binary: str) -> str | None:
    """The first version in the output, if nothing but the tool's name or the word "version" leads to it."""
    first = re.search(_VERSION, output)
    if not first:
        return None
    lead = output[: first.start()].rpartition("\n")[2]
    words = set(re.findall(r"[a-z0-9]+", lead.lower())) - {"v"}
    if not words and output[first.end() :].partition("\n")[0].strip():
        return None  # a line of a log may begin with a dotted date
    own_words = {"version", "binary", *re.findall(r"[a-z0-9]+", ntpath.basename(binary).lower())}
    return first[0] if words <= own_words else None
