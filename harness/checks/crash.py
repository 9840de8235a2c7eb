"""`crash` and `exit-code`: how the process ended."""

import shlex
from collections.abc import Sequence

from harness.diagnose import explain, explain_signal, find_crash
from harness.result import Check
from harness.runners.base import Observation
from harness.text import decoded, first_lines


def check_ending(seen: Observation) -> Check | None:
    """Fails unless the binary started and then exited by itself."""
    if seen.start_error:
        problem, hint = f"it did not start: {seen.start_error}", ""
    elif seen.timed_out is not None:
        problem = f"it timed out after {seen.timed_out:g} s"
        hint = "If it is only slow, raise timeout. Otherwise it hangs on this input."
    elif seen.flooded:
        problem, hint = (
            f"it flooded {seen.flooded}",
            "If that much output is right, raise max_output under [run].",
        )
    elif seen.out_of_memory:
        problem, hint = (
            "it ran out of memory and was killed",
            "If it may need more, raise the environment's memory.",
        )
    elif seen.signal or seen.exit_code is None:
        problem, hint = f"it died of {seen.signal}", explain_signal(seen.signal or "")
    elif seen.in_setup:
        problem, hint = f"it exited {seen.exit_code}", ""
    else:
        return None
    errors = decoded(seen.stderr[-1_000_000:])
    if seen.in_setup:
        problem = f"in the setup command {shlex.join(seen.command)}, {problem}"
        if not any(seen.binary in word for word in seen.command):
            hint = "That is not the binary's doing. A setup command also gets a new home, with no settings."
            return Check("crash", "error", problem + first_lines(errors), hint)
    if diagnosis := find_crash(errors):
        return Check("crash", "fail", problem + first_lines(diagnosis.quote), diagnosis.hint)
    return Check("crash", "fail", problem + first_lines(errors), explain(errors) or hint)


def check_error_text(seen: Observation, texts: Sequence[tuple[str, str]]) -> Check:
    """`texts` holds each stream's name, and what it has outside a well-formed report."""

    def in_fixture(line: str) -> bool:
        quoted = line.encode(errors="replace")
        return any(quoted in entry.data for entry in seen.before.values())

    for name, text in texts:
        if diagnosis := find_crash(text, in_fixture):
            message = (
                f"it printed an error on {name} and exited {seen.exit_code}{first_lines(diagnosis.quote)}"
            )
            return Check("crash", "error" if diagnosis.blames_machine else "fail", message, diagnosis.hint)
    return Check("crash", "pass")


def check_exit_code(expected: int, seen: Observation) -> Check:
    if seen.exit_code == expected:
        return Check("exit-code", "pass", str(expected))
    errors = decoded(seen.stderr[-1_000_000:])
    hint = explain(errors) or f"If {seen.exit_code} is right, set exit_code = {seen.exit_code} in case.toml."
    return Check(
        "exit-code", "fail", f"it exited {seen.exit_code}, not {expected}{first_lines(errors)}", hint
    )
