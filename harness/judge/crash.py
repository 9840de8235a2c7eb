"""`crash` and `exit-code`: how the process ended."""

import json
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.judge.diagnose import explain, explain_signal, find_crash, with_logged_lines
from harness.judge.observation import Observation, end_of_stderr
from harness.result import Check, Verdict
from harness.text import decoded, first_lines, without_colour

if TYPE_CHECKING:
    from harness.judge.step_run import StepRun


def check_ending(seen: Observation) -> Check | None:
    """Fails unless the binary started and then exited by itself."""
    if seen.start_error:
        return _bad_ending(seen, f"it did not start: {seen.start_error}")
    if seen.timed_out is not None:
        hint = "If it is only slow, raise timeout. Otherwise it hangs on this input."
        return _bad_ending(seen, f"it timed out after {seen.timed_out:g} s", hint)
    if seen.flooded:
        hint = "If that much output is right, raise max_output under [run]."
        return _bad_ending(seen, f"it flooded {seen.flooded}", hint)
    if seen.out_of_memory:
        hint = "If it may need more, raise the environment's memory."
        return _bad_ending(seen, "it ran out of memory and was killed", hint)
    if seen.signal or seen.exit_code is None:
        return _bad_ending(seen, f"it died of {seen.signal}", explain_signal(seen.signal or ""))
    return None


def _bad_ending(seen: Observation, problem: str, hint: str = "") -> Check:
    errors = end_of_stderr(seen)
    if diagnosis := find_crash(with_logged_lines(errors)):
        return Check("crash", "fail", problem + first_lines(diagnosis.quote), diagnosis.hint)
    return Check("crash", "fail", problem + first_lines(errors), explain(errors) or hint)


def check_setup(seen: Observation) -> Check | None:
    """What is wrong with a setup command, if anything. One that runs the binary gets the crash check."""
    runs_binary = any(seen.binary in word for word in seen.command)
    check = check_ending(seen)
    if check is None and seen.exit_code:
        check = _bad_ending(seen, f"it exited {seen.exit_code}")
    if check is None and runs_binary:
        check = check_error_text(seen, [("stderr", decoded(seen.stderr)), ("stdout", decoded(seen.stdout))])
    if check is None or not check.blocks:
        return None
    message = f"in the setup command {shlex.join(seen.command)}, {check.message}"
    if runs_binary:
        return Check("crash", check.verdict, message, check.hint)
    hint = "That is not the binary's doing. A setup command also gets a new home, with no settings."
    return Check("crash", "error", message, hint)


def check_error_text(seen: Observation, texts: Sequence[tuple[str, str]]) -> Check:
    """`texts` holds each stream's name, and what it has outside a well-formed report."""

    def in_fixture(line: str) -> bool:
        quoted = line.encode(errors="replace")
        escaped = json.dumps(line)[1:-1].encode()
        for entry in seen.before.values():
            if quoted in entry.data or escaped in entry.data:
                return True
            if b"\x1b" in entry.data and line in without_colour(decoded(entry.data)):
                return True
        return False

    for name, text in texts:
        # On stdout, such a string is as likely the tool's result, which may quote anything.
        searched = with_logged_lines(text) if name == "stderr" else text
        if diagnosis := find_crash(searched, in_fixture):
            problem = f"it printed an error on {name} and exited {seen.exit_code}"
            verdict: Verdict = "error" if diagnosis.blames_machine else "fail"
            return Check("crash", verdict, problem + first_lines(diagnosis.quote), diagnosis.hint)
    return Check("crash", "pass")


def check_exit_code(run: "StepRun") -> Check:
    seen, expected = run.seen, run.step.table.exit_code
    if seen.exit_code == expected:
        return Check("exit-code", "pass", str(expected))
    errors = end_of_stderr(seen)
    hint = explain(errors) or f"If {seen.exit_code} is right, set exit_code = {seen.exit_code} in case.toml."
    message = f"it exited {seen.exit_code}, not {expected}{first_lines(errors)}"
    return Check("exit-code", "fail", message, hint)


def right_exit_code(checks: Sequence[Check], step: int | None) -> str | None:
    """The step's exit code, if it was the expected one."""
    for check in checks:
        if (check.check, check.verdict, check.step) == ("exit-code", "pass", step):
            return check.message
    return None
