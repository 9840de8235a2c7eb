"""Runs an unknown binary a few times, to learn what it reports and how it tells its version and its help."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from msgspec.structs import replace

from harness.authoring.infer.findings import is_one_finding
from harness.authoring.infer.hollow import refuse_hollow
from harness.authoring.infer.report_table import infer_report, spec_of
from harness.authoring.infer.sample import find_stream, is_json, sample_of
from harness.authoring.inputs import split_flag
from harness.authoring.new_case import load_draft
from harness.authoring.record import refusal, refuse_failures, refuse_giving_up, refuse_signal_exit
from harness.checks.crash import check_ending
from harness.checks.judge import judge
from harness.checks.report import Report
from harness.checks.step_run import report_bytes
from harness.checks.version import check_version, guess_expect, stated_version
from harness.errors import SuiteError
from harness.runners.base import Observation
from harness.session import Session
from harness.suite.report import ReportSpec
from harness.text import brief, decoded, first_lines, without_colour
from harness.tree import Entry, Tree
from harness.versions import fill_release

_VERSION_ARGS = ("--version", "-V", "version", "-version")
_HELP_ARGS = ("--help", "-h", "help", "-help")
# A help's wording changes in healthy releases, so only its outline is expected. The first that fits is used.
_HELP_OUTLINES = (r"(?is)usage.*^\s+--?[a-z]", r"(?i)usage", r"^\s*--?[A-Za-z]")
_NO_REPORT = "If what it prints is not meant to be one JSON report, pass --no-report."


class Survey(NamedTuple):
    args: list[str]
    runs: list[Observation]
    keys: dict[str, Any] | None = None  # of [report]; None for a binary that prints none
    schema: dict[str, Any] | None = None
    report: Report | None = None

    @property
    def is_usage(self) -> bool:
        seen = self.runs[0]
        return self.keys is None and bool(re.search(rb"(?im)^\W*usage\b", seen.stdout + b"\n" + seen.stderr))


class Version(NamedTuple):
    tag: str
    table: dict[str, Any]  # [version]
    case: dict[str, Any]  # the keys of a case that asks for it


def survey(
    session: Session, args: list[str], files: Tree, stdin: str, allow_empty: Sequence[str], *, as_text: bool
) -> Survey:
    """Raises BrokenRelease for a crash, and for a report that is malformed or hollow."""
    graalvm = session.binary.is_graalvm is not False

    def run(words: list[str], tree: Tree, piped: str = stdin) -> Observation:
        case = load_draft(session.suite, {"args": words, "stdin": piped})
        return session.attempt(replace(case, fixture=tree), ()).seen

    seen = run(args, files)
    stream = None if as_text else find_stream(seen, args, stdin)
    has_report = stream and (report_bytes(stream, seen) or b"").strip()
    if not (as_text or has_report or check_ending(seen)) and (other := _other_args(args, seen)):
        again = run(other, files)
        if found := find_stream(again, other, stdin):
            args, seen, stream = other, again, found
    _refuse_unsound(session, stream, seen)
    if stream is None:
        return Survey(args, [seen])

    runs = [seen, run(args, files)]
    _refuse_unsound(session, stream, runs[1])
    printed = report_bytes(stream, seen) or b""
    first = sample_of(stream, seen)
    if first and b"\n" not in printed.strip() and is_one_finding(first):
        stream = replace(stream, format="jsonl")
    samples = list(filter(None, (sample_of(stream, each) for each in runs)))
    blank = run(args, _emptied(files), "")
    clean = sample_of(stream, blank) if blank.exit_code == 0 else None
    keys, schema = infer_report(samples, clean, graalvm)
    report = samples[0].through(spec_of(keys))
    refuse_hollow(report, graalvm, allow_empty)
    if (errors := report.errors()) and not report.findings:
        message = f"its report lists a failure of its own, and no finding: {brief(errors[0][1], 300)}"
        raise refusal("errors", message, "Give it a sample on which it gets to the end of its work.")
    is_unmoved = blank.exit_code == seen.exit_code and report_bytes(stream, blank) == printed
    refuse_giving_up(seen, report, for_any_input=is_unmoved)
    place = {"from": stream.origin}
    if stream.format == "jsonl":
        place["format"] = "jsonl"
    return Survey(args, runs, place | keys, schema, report)


def _emptied(files: Tree) -> Tree:
    emptied = dict(files)
    for name, entry in files.items():
        if entry.kind == "file" and not name.startswith(".git/"):
            emptied[name] = Entry()
    return emptied


def _other_args(args: list[str], seen: Observation) -> list[str] | None:
    """What the user may have meant, when their arguments gave no report."""
    if not args:
        return ["{repo}"]
    for index, word in enumerate(args):
        flag, value = split_flag(word)
        name = value.removeprefix("{repo}/").removeprefix("./")
        is_new = name in seen.after and name not in seen.before
        if is_new and is_json(seen.after[name].data):
            return [*args[:index], flag + "{report}", *args[index + 1 :]]
    return None


def _refuse_unsound(session: Session, stream: ReportSpec | None, seen: Observation) -> None:
    case = load_draft(session.suite, {}).with_steps(report=stream)
    checks = judge(case, [seen], only=("crash", "json")).checks
    refuse_failures(checks, ["crash"])
    for check in checks:  # the usual advice on case.toml would not help yet
        if check.verdict == "fail":
            cause = check.hint.partition("\nIf this run prints none")[0]
            raise refusal(check.check, check.message, f"{cause}\n{_NO_REPORT}".strip())


def find_version(session: Session, tag: str | None) -> Version | str:
    """How the binary names `tag`, or with none, which release it names. Failing that, what was amiss."""
    amiss = ""
    for word in _VERSION_ARGS:
        seen = session.ask([word])
        if seen.timed_out:  # it takes no notice of its arguments, and would wait on each of the others too
            break
        if crash := check_ending(seen):
            amiss = amiss or f"with {word}, {crash.message.splitlines()[0]}"
        if seen.exit_code != 0 or is_json(seen.stdout):
            continue
        stdout, stderr = without_colour(decoded(seen.stdout)), without_colour(decoded(seen.stderr))
        output = f"{stdout}\n{stderr}".strip()
        named = tag or stated_version(output, seen.binary)
        expect = named and guess_expect(output, named, seen.binary)
        if not (named and expect) or check_version(fill_release(expect, named), 0, seen).verdict != "pass":
            if tag and output:
                said = brief(output.splitlines()[0])
                amiss = amiss or f"asked for its version, it says {said}, which is not {tag}"
            continue
        table: dict[str, Any] = {"args": [word]}
        if expect != "{version}":
            table["expect"] = expect
        key = "stdout_matches" if re.search(r"\d", stdout) else "stderr_matches"
        pattern = r"\d+\.\d+" if "." in fill_release(expect, named) else r"\d"
        return Version(named, table, {"args": [word], key: pattern})
    return amiss


def refuse_mute(session: Session, name: str) -> NoReturn:
    """For a binary that gives neither a version nor a help. It may be too broken to start."""
    seen = session.ask(["--help"])
    _refuse_unsound(session, None, seen)
    refuse_signal_exit(seen)
    said = first_lines(decoded(seen.stderr or seen.stdout))
    raise SuiteError(
        f"{name} prints neither a version nor a help, so the suite would check nothing{said}",
        "Give it something to do: native-smoke init TARGET --repo DIR -- ARGS",
    )


def find_help(session: Session) -> dict[str, Any] | None:
    """The keys of a case that asks for the help."""
    for word in _HELP_ARGS:
        seen = session.ask([word])
        if seen.timed_out:
            break
        if check_ending(seen):
            continue
        for key, output in (("stdout_matches", seen.stdout), ("stderr_matches", seen.stderr)):
            text = decoded(output).replace("\r\n", "\n")
            is_refusal = seen.exit_code and re.search(r"(?i)unknown|unrecogni|invalid|unexpected", text[:200])
            for outline in _HELP_OUTLINES:
                if not is_refusal and re.search(outline, text, re.MULTILINE):
                    return {"args": [word], key: outline, "exit_code": seen.exit_code}
    return None
