"""Runs an unknown binary a few times, to learn what it reports and how it tells its version and its help."""

import re
from collections.abc import Sequence
from string import ascii_letters
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.judge import outcome
from harness.judge.attempt import Attempt, judge
from harness.judge.outcome import Observation, check_ending, crash_in, outcome_of, report_bytes
from harness.judge.parsing import Malformed, count_documents, parse_report
from harness.judge.report import Report
from harness.judge.version import check_version, guess_expect, stated_version
from harness.paths import split_lead
from harness.record.case_file import Keys
from harness.record.infer.findings import is_one_finding, spec_of
from harness.record.infer.report_table import infer_report, refuse_hollow, sample_of
from harness.record.inputs import Inputs
from harness.record.new_case import load_draft
from harness.record.recording import Refusal, refuse_failures, refuse_giving_up, refuse_hang, slowed_runs
from harness.result import Check
from harness.run.session import Session
from harness.suite.report import ReportSpec
from harness.text import brief, decoded, without_colour
from harness.tree import Entry, Tree
from harness.versions import fill_release

_VERSION_ARGS = ("--version", "-V", "version", "-version")
_HELP_ARGS = ("--help", "-h", "help", "-help")
# A help's wording changes in healthy releases, so only its outline is expected. The first that fits is used.
_HELP_OUTLINES = (r"(?is)usage.*^\s+--?[a-z]", r"(?i)usage", r"^\s*--?[A-Za-z]")
_BARE_VERSION = r"(?i)(?:[\w.-]+:? ){0,2}(?:v?\d+\.\d+\.\d\S*|\(?(?:dev\w*|unknown|snapshot)\)?)"
_NO_REPORT = "If what it prints is not meant to be one JSON report, pass --no-report."
_OPENS_LIKE_JSON = (
    rb'(?m)\A(?:\xef\xbb\xbf)?\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:["{\]]|\[\W|\Z))|^\[?\{\s*"|^\[\s+\{|^\[\]\r?$'
)
_ASKS_FOR_LINES = ("jsonl", "ndjson", "jsonlines", "json-lines")
_FORMAT_FLAG = r"-(?:[fo]|\S*(?:format|output|report)\S*)"
_ASKS_FOR_JSON = rf"(?i)(?:^| )(?:--?|{_FORMAT_FLAG}[= ])(?:[\w-]*json[\w-]*|sarif)(?: |$)"


class Survey(NamedTuple):
    args: list[str]
    runs: list[Observation]
    keys: Keys = {}  # of [report]
    schema: Keys | None = None
    report: Report | None = None  # None for a binary that prints none

    @property
    def is_usage(self) -> bool:
        return self.report is None and outcome_of(self.runs[0]) == "refused"


class Version(NamedTuple):
    tag: str
    table: Keys  # [version]
    case: Keys  # the keys of a case that asks for it


class WrongVersion(NamedTuple):
    """It answers the question, and names another release or none."""

    table: Keys
    problem: str


def survey(session: Session, inputs: Inputs, allow_empty: Sequence[str], *, as_text: bool) -> Survey:
    """Raises BrokenRelease for a crash, and for a report that is malformed or hollow."""
    args, stdin, files, _ = inputs
    graalvm = session.binary.is_graalvm is not False

    def attempt(words: list[str], tree: Tree, piped: str = stdin, *, made_up: bool = False) -> Attempt:
        case = load_draft(session.suite, {"args": words, "stdin": piped}, tree)
        return session.attempt(replace(case, confinement=session.confinement if made_up else None), ())

    seen = attempt(args, files).seen
    refuse_hang(seen)
    stream = None if as_text else find_stream(seen, args, stdin)
    has_report = stream and (report_bytes(stream, seen) or b"").strip()
    if not (as_text or has_report or check_ending(seen)) and (other := _other_args(args, seen)):
        again = attempt(other, files).seen
        if found := find_stream(again, other, stdin):
            args, seen, stream = other, again, found
    _refuse_broken(session, stream, seen)
    if stream is None:
        return Survey(args, [seen])

    second = attempt(args, files)
    runs = [seen, second.seen]
    _refuse_broken(session, stream, runs[1])
    printed = report_bytes(stream, seen) or b""
    first = sample_of(stream, seen)
    if first and b"\n" not in printed.strip() and is_one_finding(first):
        stream = replace(stream, format="jsonl")
    slowed = [each.seen for each in slowed_runs(session, second.runs[0].case, [second], ())]
    samples = list(filter(None, (sample_of(stream, each) for each in (*runs, *slowed))))
    texts = [name for name, entry in files.items() if entry.kind == "file" and not name.startswith(".git/")]
    blank = attempt(args, {**files, **dict.fromkeys(texts, Entry())}, "", made_up=True).seen
    clean = sample_of(stream, blank) if blank.exit_code == 0 else None
    keys, schema = infer_report(samples, clean, graalvm)
    report = samples[0].through(spec_of(keys))
    refuse_hollow(report, graalvm, allow_empty)
    if (errors := report.errors()) and not report.findings:
        message = f"its report lists a failure of its own, and no finding: {brief(errors[0][1], 300)}"
        raise Refusal("errors", message, "Give it a sample on which it gets to the end of its work.")
    is_unmoved = blank.exit_code == seen.exit_code and report_bytes(stream, blank) == printed
    refuse_giving_up(seen, report, always=is_unmoved)
    if allow_empty:
        keys["allow_empty"] = [*keys.get("allow_empty", ()), *allow_empty]
    place = {"from": stream.origin}
    if stream.format == "jsonl":
        place["format"] = "jsonl"
    return Survey(args, runs, place | keys, schema, report)


def _other_args(args: list[str], seen: Observation) -> list[str] | None:
    """What the user may have meant, when their arguments gave no report."""
    if not args:
        return ["{repo}"]
    for index, word in enumerate(args):
        flag, value = split_lead(word)
        name = value.removeprefix("{repo}/").removeprefix("./")
        is_new = name in seen.after and name not in seen.before
        if is_new and _is_json(seen.after[name].data):
            return [*args[:index], flag + "{report}", *args[index + 1 :]]
    return None


def _refuse_broken(session: Session, stream: ReportSpec | None, seen: Observation) -> None:
    case = replace(load_draft(session.suite, {}), may_reject=True).with_steps(report=stream)
    refuse_failures(judge(case, [seen], only=["crash"]).checks)
    if check := judge(case, [seen], only=["json"]).failure:  # its advice on case.toml would not help yet
        cause = check.hint.partition("\nIf this run prints none")[0]
        raise Refusal(check.check, check.message, f"{cause}\n{_NO_REPORT}".strip())


def find_stream(seen: Observation, args: Sequence[str], stdin: str) -> ReportSpec | None:
    """Where the report is, or where a broken or missing one was meant to be. None for a tool without one."""
    origins = ["stdout", "stderr"]
    if any("{report}" in word for word in args):
        if not (seen.report_file or b"").strip():
            return ReportSpec(origin="file")
        origins.insert(0, "file")
    wants_lines = any(word.lower().endswith(_ASKS_FOR_LINES) and "." not in word for word in args)
    for origin in origins:
        data = report_bytes(ReportSpec(origin=origin), seen) or b""
        whole, lines = _document(data, "json"), _document(data, "jsonl")
        has_lines = bool(lines) and all(type(line) is dict for line in lines)
        if has_lines and (whole is None or wants_lines):
            is_log = origin == "stderr" and seen.stdout.strip()
            return None if is_log else ReportSpec(origin=origin, format="jsonl")
        if type(whole) in (dict, list):
            return ReportSpec(origin=origin)
        if whole is None and count_documents(data) > 1:  # as jq prints them
            return None
        if _is_broken_json(data, seen, stdin):
            return ReportSpec(origin=origin)
    wrote_json = any(_is_json(entry.data) for path, entry in seen.after.items() if path not in seen.before)
    if re.search(_ASKS_FOR_JSON, " ".join(args)) and not wrote_json:
        return ReportSpec(format="jsonl" if wants_lines else "json")
    return None


def _is_broken_json(data: bytes, seen: Observation, stdin: str) -> bool:
    """Not if a formatter or a search only echoes such text from its input."""
    opening = re.search(_OPENS_LIKE_JSON, data)
    if not opening:
        return False
    echoed = b"".join(data[opening.start() : opening.end() + 200].split())[:16]
    inputs = [stdin.encode(), *(entry.data for entry in seen.before.values())]
    return len(echoed) < 8 or not any(echoed in b"".join(given.split()) for given in inputs)


def _is_json(data: bytes) -> bool:
    return type(_document(data, "json")) in (dict, list)


def _document(data: bytes, report_format: str) -> Any:
    try:
        return parse_report(data, report_format).document
    except Malformed:
        return None


def find_version(session: Session, tag: str | None) -> Version | WrongVersion | None:
    """How the binary names `tag`, or with none, which release it names."""
    amiss = None
    for word in _VERSION_ARGS:
        seen = session.ask([word])
        if seen.timed_out:  # it takes no notice of its arguments, and would wait on each of the others too
            break
        if crash := crash_on(session, word, seen):
            amiss = amiss or WrongVersion({"args": [word]}, f"with {word}, {crash.message.splitlines()[0]}")
        if seen.exit_code != 0 or (_is_json(seen.stdout) and not tag):
            continue
        output = _said(seen)
        named = tag or stated_version(output, seen.binary)
        expect = named and guess_expect(output, named, seen.binary)
        if not (named and expect) or check_version(fill_release(expect, named), 0, seen).verdict != "pass":
            if tag and not amiss and _is_about_version(session, word, output):
                problem = f"asked for its version, it says {brief(output.splitlines()[0])}, and not {tag}"
                amiss = WrongVersion({"args": [word]}, problem)
            continue
        table: Keys = {"args": [word]}
        if expect != "{version}":
            table["expect"] = expect
        key = "stdout_matches" if re.search(r"\d", without_colour(decoded(seen.stdout))) else "stderr_matches"
        pattern = r"\d+\.\d+" if "." in fill_release(expect, named) else r"\d"
        return Version(named, table, {"args": [word], key: pattern})
    return amiss


def crash_on(session: Session, word: str, seen: Observation) -> Check | None:
    """Not a stack trace with which it rejects, by name, any word that it does not know."""
    crash = crash_in(seen)
    if crash and not check_ending(seen) and word.lstrip("-") in crash.message:
        other = crash_in(session.ask([_nonsense(word)]))
        if other and _nonsense(word).lstrip("-") in other.message:
            return None
    return crash


def _nonsense(word: str) -> str:
    return word.rstrip(ascii_letters) + "qzqzqz"


def _is_about_version(session: Session, word: str, output: str) -> bool:
    """And not what it says to any word, or what a letter means to this tool."""
    if word == "--version" and re.fullmatch(_BARE_VERSION, output.partition("\n")[0].strip()):
        return True
    is_short = word == "--version" and 0 < len(output.splitlines()) <= 5 and "usage" not in output.lower()
    if not (is_short or stated_version(output)):
        return False
    other = session.ask([_nonsense(word)])
    said = _said(other).replace(_nonsense(word), word)
    return other.exit_code != 0 or re.sub(r"\w*\d\w*", "", said) != re.sub(r"\w*\d\w*", "", output)


def _said(seen: Observation) -> str:
    return without_colour(f"{decoded(seen.stdout)}\n{decoded(seen.stderr)}").strip()


def find_help(session: Session) -> Keys | None:
    """The keys of a case that asks for the help."""
    for word in _HELP_ARGS:
        seen = session.ask([word])
        if seen.timed_out:
            break
        if check_ending(seen) or outcome.check_signal_exit(seen) or outcome_of(seen) == "refused":
            continue
        for key, output in (("stdout_matches", seen.stdout), ("stderr_matches", seen.stderr)):
            for outline in _HELP_OUTLINES:
                if re.search(outline, decoded(output).replace("\r\n", "\n"), re.MULTILINE):
                    return {"args": [word], key: outline, "exit_code": seen.exit_code}
    return None
