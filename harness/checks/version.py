"""`version`: the binary says that it is the release it was shipped as."""

import ntpath
import re

from harness.checks.crash import check_ending, check_error_text
from harness.result import Check
from harness.runners.base import Observation
from harness.text import decoded, first_lines


def check_version(expected: str, exit_code: int, seen: Observation) -> Check:
    stdout, stderr = decoded(seen.stdout), decoded(seen.stderr)
    crash = check_ending(seen) or check_error_text(seen, [("stderr", stderr), ("stdout", stdout)])
    if crash.verdict != "pass":
        return Check("version", crash.verdict, f"asked for its version, {crash.message}", crash.hint)
    # A usage message may hold the binary's path or file name, and either of those the version.
    output = f"{stdout}\n{stderr}".replace(seen.binary or "{binary}", "{binary}")
    name = ntpath.basename(seen.binary).removesuffix(".exe")
    if expected in name and name not in expected:
        output = output.replace(name, "{its file name}")
    if seen.exit_code != exit_code:
        message = f"asked for its version, it exited {seen.exit_code}, not {exit_code}{first_lines(output)}"
        return Check("version", "fail", message, "Check args and exit_code under [version].")
    if holds_token(re.sub(r"\x1b\[[0-9;]*m", "", output), expected):
        return Check("version", "pass", expected)
    return Check(
        "version",
        "fail",
        f"it does not say that it is {expected}{first_lines(output) or '; it printed nothing'}",
        "Likely cause: the version was not raised before the build, or an older build was uploaded.\n"
        "If it words its version another way, set expect under [version].",
    )


def holds_token(text: str, token: str) -> bool:
    """0.3.1 is in v0.3.1 and 0.3.1+abc, but not in 10.3.1, 1.0.3.1, 0.3.10 or 0.3.1-SNAPSHOT."""
    before = r"(?:(?<![0-9A-Za-z])|(?<=[vV]))(?<![0-9]\.)" if token[0].isalnum() else ""
    after = r"(?![.-]?[0-9A-Za-z])" if token[-1].isalnum() else ""
    return re.search(before + re.escape(token) + after, text) is not None
