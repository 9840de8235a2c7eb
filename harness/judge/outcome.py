"""What one run did and how it ended: all that a check may know of it."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.judge.blame import is_rejection, ran_its_input
from harness.judge.diagnose import (
    Diagnosis,
    error_lines,
    explain,
    explain_symptom,
    find_crash,
    with_logged_lines,
)
from harness.judge.parsing import Malformed, count_documents, parse_report
from harness.judge.report import Repo, Report
from harness.query import query
from harness.result import Check, Verdict
from harness.suite.case import Case, Step
from harness.suite.report import ReportSpec
from harness.text import decoded, first_lines, last_lines, without_colour
from harness.tree import Tree, look_up

_SIGNAL_EXITS = range(132, 140)  # 128 plus SIGILL to SIGSEGV, as a shell or a launcher passes them on


class Reply(NamedTuple):
    """Of a language server or an MCP server."""

    method: str
    value: Any  # the result, or the error
    is_error: bool = False
    request: int | None = None  # its index among the step's. None for what the case did not ask for
    path: str = ""  # the file that diagnostics are of


class Observation(Struct, frozen=True, kw_only=True):
    """Everything that the checks may know of a run."""

    command: tuple[str, ...]  # placeholders filled in, without any emulator
    exit_code: int | None  # None unless it exited by itself
    stdout: bytes = b""
    stderr: bytes = b""
    signal: str | None = None  # what killed it: "SIGSEGV", "STATUS_ACCESS_VIOLATION (0xC0000005)"
    start_error: str | None = None  # why it did not start, in words for the user
    timed_out: float | None = None  # the limit that it overran, in seconds
    flooded: str | None = None  # "stdout", "stderr", "the report file" or "the copy": past its limit
    out_of_memory: bool = False
    short_of_space: str | None = None  # the folder of the run, if its disk was nearly full afterwards
    report_file: bytes | None = None  # None if nothing was written to {report}
    before: Tree = {}  # the copy before the command; whoever takes the snapshots adds these two
    after: Tree = {}
    modes: Mapping[str, int] = {}  # the permission bits of what is in `after`; none on Windows
    binary: str = ""  # these four paths are as the binary saw them
    release: str = ""  # holds the binary, and all that was shipped or installed with it
    scratch: str = ""  # holds the copy, the home and temp folders and the report file
    repo: str = ""
    port: int | None = None
    windows: bool = False  # paths follow Windows rules
    seconds: float = 0
    peak_memory: int | None = None  # the binary's own, in bytes; None where it cannot be measured
    failure: Check | None = None  # why the talk with a server broke off
    is_cut_short: bool = False  # a server, since a later step hung. What it did then says nothing
    status: int | None = None  # of an HTTP response, whose body is stdout
    headers: Mapping[str, str] = {}  # their names in lower case
    server_log: str = ""  # the last output of the case's background steps
    replies: tuple[Reply, ...] = ()


def end_of_stderr(seen: Observation) -> str:
    """A cause is printed last, and searching a flood for it would be slow."""
    return decoded(seen.stderr[-1_000_000:])


def last_output(seen: Observation) -> str:
    """The end of each stream, indented to sit under a message."""
    text = ""
    for name, data in (("stdout", seen.stdout), ("stderr", seen.stderr)):
        if lines := last_lines(without_colour(decoded(data[-_SEARCHED:]))):
            text += f"\n  {name} ends with:" + lines.replace("\n", "\n  ")
    return text


def check_ending(seen: Observation) -> Check | None:
    """Fails unless the binary started and then exited by itself."""
    if seen.start_error:
        return _bad_ending(seen, f"it did not start: {seen.start_error}")
    if seen.failure and not (seen.flooded or seen.out_of_memory):
        hint = seen.failure.hint or explain_symptom(seen.signal or "")
        return replace(_bad_ending(seen, seen.failure.message, hint), check=seen.failure.check)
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
        return _bad_ending(seen, f"it died of {seen.signal}", explain_symptom(seen.signal or ""))
    return None


def _bad_ending(seen: Observation, problem: str, hint: str = "") -> Check:
    errors = end_of_stderr(seen)
    if diagnosis := find_crash(with_logged_lines(errors)):
        return Check("crash", "fail", problem + first_lines(diagnosis.quote), diagnosis.hint)
    return Check("crash", "fail", problem + error_lines(errors), explain(errors) or hint)


def check_signal_exit(seen: Observation) -> Check | None:
    if seen.exit_code not in _SIGNAL_EXITS:
        return None
    return _bad_ending(seen, f"it exited {seen.exit_code}, as a launcher does whose program died of a signal")


def crash_in(seen: Observation) -> Check | None:
    """For a run that no case describes, and whose output is no report. A hang counts."""
    check = check_ending(seen) or check_signal_exit(seen) or _printed_crash(seen)
    return check if check.blocks else None


def _printed_crash(seen: Observation) -> Check:
    return check_error_text(seen, partial(is_rejection, seen))


def check_setup(seen: Observation) -> Check | None:
    """What is wrong with a setup command, if anything. One that runs the binary gets the crash check."""
    runs_binary = any(seen.binary in word for word in seen.command)
    check = check_ending(seen)
    if check is None and seen.exit_code:
        check = _bad_ending(seen, f"it exited {seen.exit_code}")
    if check is None and runs_binary:
        check = _printed_crash(seen)
    if check is None or not check.blocks:
        return None
    message = f"in the setup command {shlex.join(seen.command)}, {check.message}"
    if runs_binary:
        return Check("crash", check.verdict, message, check.hint)
    hint = "That is not the binary's doing. A setup command also gets a new home, with no settings."
    return Check("crash", "error", message, hint)


def check_error_text(
    seen: Observation,
    is_ordinary: Callable[[Diagnosis], bool] = lambda stack: False,
    texts: Sequence[tuple[str, str]] = (),
) -> Check:
    """`texts` holds each stream's name, and what it has outside a well-formed report. By default, all."""

    def in_fixture(line: str) -> bool:
        quoted = line.encode(errors="replace")
        escaped = json.dumps(line)[1:-1].encode()
        for entry in seen.before.values():
            if quoted in entry.data or escaped in entry.data:
                return True
            if b"\x1b" in entry.data and line in without_colour(decoded(entry.data)):
                return True
        return False

    for name, text in texts or [("stderr", decoded(seen.stderr)), ("stdout", decoded(seen.stdout))]:
        # On stdout, such a string is as likely the tool's result, which may quote anything.
        searched = with_logged_lines(text) if name == "stderr" else text
        diagnosis = find_crash(searched, in_fixture)
        if diagnosis and not is_ordinary(diagnosis):
            problem = f"it printed an error on {name} and exited {seen.exit_code}"
            if seen.port or seen.replies:  # whose exit code says nothing
                problem = f"there is an error in {'the response' if seen.status else name}"
            verdict: Verdict = "error" if diagnosis.blames_machine else "fail"
            return Check("crash", verdict, problem + first_lines(diagnosis.quote), diagnosis.hint)
    return Check("crash", "pass")


def check_exit_code(run: "StepRun") -> Check:
    seen, expected = run.seen, run.step.table.exit_code
    if run.step.table.http or run.step.table.background:
        return Check("exit-code", "skipped", "the step has none")
    if seen.exit_code == expected:
        return Check("exit-code", "pass", str(expected))
    errors = end_of_stderr(seen)
    hint = explain(errors) or f"If {seen.exit_code} is right, set exit_code = {seen.exit_code} in case.toml."
    message = f"it exited {seen.exit_code}, not {expected}{error_lines(errors)}"
    return Check("exit-code", "fail", message, hint)


def right_exit_code(checks: Sequence[Check], step: int | None) -> str | None:
    """The step's exit code, if it was the expected one."""
    for check in checks:
        if (check.check, check.verdict, check.step) == ("exit-code", "pass", step):
            return check.message
    return None


# worked    it gave a result, or exited as expected. A linter that lists findings and exits 1 worked.
# refused   it did not accept the call: a usage error, or a usage text that nobody asked for
# rejected  it took the call, and gave up with an ordinary error, as on malformed input
# hung      it was stopped for its time or the size of its output, and had printed no crash
# crashed   it did not start, died, or printed a crash
Outcome = Literal["worked", "refused", "rejected", "hung", "crashed"]

_ASKS_FOR_HELP = ("--help", "-help", "-h", "-?", "/?", "help")
_SEARCHED = 20_000  # bytes of each stream
_FIRST_LINES = 12  # in which a usage text shows itself, if the tool exits 0
_BAD_CALL = (
    r"(?i)\b(?:unknown|unrecogni[sz]ed|unexpected|invalid|illegal|unmatched|no such|bad"
    r"|missing(?: required)?) (?:option|flag|switch|arg|(?:sub)?command|choice|value for)"
    r"|\binvalid value \S+ for\b|flag provided but not defined|(?:requires|needs) an argument"
    r"|is not (?:a valid option|expected in this context)"
)
_USAGE = r"(?i)\W*(?:usage(?: of \S+)?(?::|$)|usage +\S+ +[\[<]|synopsis$)"
_SEE_HELP = r"(?i)\b(?:try|see|run|use)\b.{0,80}--help\b"
_LISTED_OPTION = r"\s{1,8}(?:-\w, )?--?[a-zA-Z][\w-]*(?:[ =]\S+)?\s{2,}\w"
_CITED_NAME = r"(?<![\w.-])([\w.-]++)[>\"']?(?:[:(]|,? line )[0-9]"


def outcome_of(seen: Observation) -> Outcome:
    """For a run that is no step of a case, such as a call for the help. It should exit 0."""
    return read_outcome(seen, _printed_crash(seen))


def read_outcome(
    seen: Observation, printed_crash: Check, exit_code: int = 0, has_report: bool | None = None
) -> Outcome:
    """`exit_code` is the expected one. `has_report` is None where no report is expected."""
    if printed_crash.blocks:
        return "crashed"
    if seen.timed_out is not None or seen.flooded:
        return "hung"
    if check_ending(seen) or (seen.exit_code != exit_code and check_signal_exit(seen)):
        return "crashed"
    if has_report:
        return "worked"
    if _is_refusal(seen):
        return "refused"
    if seen.exit_code == 0:
        return "worked"
    if has_report is False:
        return "rejected"
    is_help = _asks_for_help(seen) and any(_signs_of_usage(seen))
    return "worked" if seen.exit_code == exit_code or seen.stdout.strip() or is_help else "rejected"


def _asks_for_help(seen: Observation) -> bool:
    return any(word in _ASKS_FOR_HELP or word.startswith("--help") for word in seen.command[1:])


def _is_refusal(seen: Observation) -> bool:
    is_help = _asks_for_help(seen)  # some exit 2 after their help, whose text may speak of invalid options
    signs = [] if is_help else list(_signs_of_usage(seen))
    for lines in _streams(seen) if seen.exit_code else ():  # one that exits 0 only warned, and went on
        signs += [line for line in (lines[:3] if is_help else lines) if re.search(_BAD_CALL, line)]
    return any(not _is_quoted(sign, seen) for sign in signs) and not reports_on_input(seen)


def _signs_of_usage(seen: Observation) -> Iterator[str]:
    stdout, stderr = _streams(seen)
    # Beside a result, a pointer to the help is only advice. A short complaint is no result.
    others = [line for line in stdout if not re.search(_SEE_HELP, line)]
    has_result = len(others) > (2 if seen.exit_code else 0)
    for lines in (stdout, stderr):
        start = lines if seen.exit_code else lines[:_FIRST_LINES]
        yield from (line for line in start if re.match(_USAGE, line))
        if seen.before == seen.after:  # these two are weak signs, which may follow work that was done
            yield from (line for line in start if not has_result and re.search(_SEE_HELP, line))
            options = [line for line in lines if re.match(_LISTED_OPTION, line)]
            yield from options[2:3]


def _is_quoted(line: str, seen: Observation) -> bool:
    """A formatter may print a script's own help, also in a diff. A README may hold the tool's own."""
    quoted = line.lstrip("+- \t").encode()
    if (seen.exit_code and quoted in seen.stderr) or posixpath.basename(seen.command[0]) in line.split():
        return False
    return any(quoted in entry.data for entry in seen.before.values())


def reports_on_input(seen: Observation) -> bool:
    """It cites a line of a file, or heads a line with its name. A finding may say "unknown option" too."""
    names = {"stdin"}
    names.update(posixpath.basename(path) for path, entry in seen.before.items() if entry.kind == "file")
    names.discard(posixpath.basename(seen.command[0]))  # a tool heads its complaints with its own name
    for lines in _streams(seen):
        for line in lines:
            head = posixpath.basename(line.split()[0].replace("\\", "/")).rstrip(":")
            if (head in names and not line[0].isspace()) or names.intersection(re.findall(_CITED_NAME, line)):
                return True
    return False


def _streams(seen: Observation) -> Iterator[list[str]]:
    """The first lines of each, without the blank ones."""
    for stream in (seen.stdout, seen.stderr):
        lines = without_colour(decoded(stream[:_SEARCHED])).splitlines()
        yield [line.rstrip() for line in lines if line.strip()]


class Reading(NamedTuple):
    check: Check  # `json`
    report: Report | None = None
    stray: str = ""  # text on the report's stream that is no part of a well-formed report


class _Facts(NamedTuple):
    case: Case
    step: Step
    seen: Observation
    reading: Reading
    start: Tree  # the copy before the case's first step
    graalvm: bool | None = None  # whether the binary is a GraalVM image, if that is known
    tag: str | None = None  # the release
    terse: bool = False  # nobody will read the message, so a slow one may be left out


class StepRun(_Facts):
    """A subclass, since a named tuple has no room for what is worked out once."""

    @property
    def report(self) -> Report | None:
        """None unless there is a well-formed one."""
        return self.reading.report

    @cached_property
    def printed_crash(self) -> Check:
        """The report's own text may quote anything, so only what lies outside it is searched."""
        seen, spec = self.seen, self.step.report
        texts = []
        for name, data in (("stderr", seen.stderr), ("stdout", seen.stdout)):
            is_report = spec and (spec.origin == name or data == report_bytes(spec, seen))
            texts.append((name, self.reading.stray if is_report else decoded(data)))
        # An MCP server may catch a tool's crash, and hand it on as its result.
        results = [reply.value for reply in seen.replies if reply.method == "tools/call"]
        for text in query("$[*].content[*].text").values(results):
            if isinstance(text, str) and not count_documents(text.encode(errors="replace")):
                texts.append(("the reply to tools/call", text))
        return check_error_text(seen, self._is_ordinary, texts)

    def _is_ordinary(self, stack: Diagnosis) -> bool:
        """A case that somebody wrote is meant to work, unless it expects this very error."""
        expected = self.step.table.stderr_matches
        if self.case.is_made_up and self.seen.exit_code and ran_its_input(self.seen):
            return True
        if self.case.may_reject or (expected and re.search(expected, stack.exception)):
            return is_rejection(self.seen, stack, self.case.usual_error)
        return False

    @cached_property
    def outcome(self) -> Outcome:
        """Whatever the step skips or expects of its output."""
        expected = self.step.table.exit_code
        has_report = False if self.step.report else None
        if self.step.table.http or self.step.table.background:  # a page or a log is no usage text
            has_report = True
        elif self.report:
            # Empty output is valid JSON Lines, and a tool that gives up may still print [].
            is_printed = bool((report_bytes(self.report.spec, self.seen) or b"").strip())
            has_report = is_printed and (bool(self.report.document) or self.seen.exit_code in (0, expected))
        return read_outcome(self.seen, self.printed_crash, expected, has_report)


def report_bytes(spec: ReportSpec, seen: Observation) -> bytes | None:
    return {"stdout": seen.stdout, "stderr": seen.stderr, "file": seen.report_file}[spec.origin]


def implied_report(step: Step, seen: Observation) -> ReportSpec | None:
    """A response that calls itself JSON is read as such, unless the step says that it has no report."""
    is_json = re.match(r"(?i)application/(?:[\w.-]+\+)?json\s*(?:;|$)", seen.headers.get("content-type", ""))
    has_body = seen.stdout or (seen.status == 200 and seen.command[0] not in ("HEAD", "OPTIONS"))
    is_plain = has_body and "content-encoding" not in seen.headers and seen.status != 206
    return ReportSpec(is_implied=True) if is_json and is_plain and step.table.report else None


def read_report(spec: ReportSpec | None, seen: Observation) -> Reading:
    if spec is None:
        return Reading(Check("json", "skipped", "no report"))
    data = report_bytes(spec, seen)
    try:
        if data is None:
            raise Malformed("was not written", "")
        parsed = parse_report(data, spec.format)
    except Malformed as fault:
        return Reading(_malformed(fault, spec, seen), None, fault.stray)
    repo = Repo(seen.repo, partial(look_up, seen.before), windows=seen.windows)
    return Reading(Check("json", "pass"), Report(spec, parsed, repo))


def _malformed(fault: Malformed, spec: ReportSpec, seen: Observation) -> Check:
    where = "the report file" if spec.origin == "file" else spec.origin
    where = where if seen.status is None else "the response"
    message = f"{where} {fault.problem}"
    errors = "" if spec.origin == "stderr" else end_of_stderr(seen)
    hint = explain(errors) or fault.hint
    if not (report_bytes(spec, seen) or b"").strip():
        if errors.strip():
            message += f", and stderr has{error_lines(errors)}"
        hint = hint or (
            "Likely cause: it crashed or gave up before it wrote its report.\n"
            "If this run prints none, set report = false in case.toml."
        )
    if spec.is_implied:
        hint = "Its Content-Type says JSON. If it need not be, set report = false in this step."
    return Check("json", "fail", message, hint)
