"""A case that variants or `explore` derive from another: making it, its result and saving it."""

import os
import posixpath
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from harness.errors import SuiteError, as_smoke_error
from harness.judge.attempt import Attempt
from harness.judge.diagnose import Diagnosis, error_lines, find_crash, with_logged_lines
from harness.judge.outcome import Observation, StepRun, check_ending, end_of_stderr, report_bytes
from harness.judge.report import Report, sorted_places
from harness.judge.side_effects import check_side_effects
from harness.judge.snapshots import check_output
from harness.probes import same_result
from harness.probes.json_output import has_hollow_list
from harness.record.case_file import write_case
from harness.redaction import redacted
from harness.result import CaseResult, Check
from harness.run.session import Session
from harness.suite.case import Case, Step
from harness.suite.toml_file import read_toml
from harness.suite.variants import MAY_BE_REJECTED, Input
from harness.text import clip, decoded
from harness.tree import Entry, Tree, as_stored

_SNAPSHOTS = ("stdout_file", "stderr_file", "report_file")
_OF_THE_ORIGINAL_INPUT = ("finding", "expect", "errors", "stdout_matches", "stderr_matches", "forbid")


class Trial(NamedTuple):
    """A derived case, and how it went. `idle` says why it proves nothing, if so; it can fail all the same."""

    attempt: Attempt = Attempt((), ())  # it has no runs if none could be made
    idle: str = ""
    input: Input = "same"
    fault: str = ""  # the kind of what went wrong, if it was judged by the pair
    expects: Mapping[str, object] = {}  # keys without which it would pass as a saved case
    patience: float | None = None  # seconds after which a hang is more than slowness

    @property
    def case(self) -> Case:
        return self.attempt.runs[-1].case

    @property
    def fails(self) -> bool:
        return self.attempt.failure is not None


def stack_in(seen: Observation) -> Diagnosis | None:
    return find_crash(end_of_stderr(seen))


def complaint_in(seen: Observation, most: int = 4) -> str:
    """The lines that best say why it gave up, indented to sit under a message."""
    return error_lines(decoded(seen.stderr or seen.stdout), most)


def runs_binary(step: Step) -> bool:
    return not step.table.command or any("{binary}" in word for word in (*step.table.command, *step.args))


def derive(case: Case, kind: Input = "same", *, files: Tree | None = None, **surroundings: Any) -> Case:
    """On other input, a report is not held to what was inferred from the sample."""
    fixture = case.fixture if files is None else files
    case = replace(case, fixture=fixture, surroundings=replace(case.surroundings, **surroundings))
    if kind == "same":
        return case
    steps = []
    for step in case.steps:
        if spec := step.report:
            schema = None if kind in ("unusual", "malformed") else spec.schema  # none foresees such input
            spec = replace(spec, sampled=False, schema=schema)
        steps.append(replace(step, report=spec))
    return replace(case, steps=tuple(steps), may_reject=kind != "valid", is_made_up=kind != "valid")


def with_step(case: Case, index: int, **changes: Any) -> Case:
    steps = list(case.steps)
    steps[index] = replace(steps[index], **changes)
    return replace(case, steps=tuple(steps))


def has_crashed(run: StepRun) -> bool:
    """A hang counts. A step can skip the search of what it printed, and no more."""
    if "crash" in run.step.skip:
        return check_ending(run.seen) is not None
    return run.outcome in ("crashed", "hung")


def breaks_snapshots(attempt: Attempt) -> bool:
    checks = [check_side_effects(attempt.runs[-1]), *map(check_output, attempt.runs)]
    return any(check.blocks for check in checks)


def cause_of(attempt: Attempt) -> str:
    """A few words that two failures share if one defect explains both."""
    seen = attempt.seen
    for stream in (seen.stderr, seen.stdout) if has_crashed(attempt.runs[-1]) else ():
        text = with_logged_lines(decoded(stream[-1_000_000:]))
        # Rust's message quotes the input, but the place of the panic is exact.
        if panic := re.search(r"(?s)anicked at .{0,2000}?([^\s']{1,300}\.rs:\d+)", text):
            return panic[1]
        if diagnosis := find_crash(text):
            top_of_trace = "\n".join(diagnosis.quote.splitlines()[:2])
            return _without_particulars(diagnosis.known_message or top_of_trace, seen.before)
    problem = attempt.failure or next(check for check in attempt.checks if check.verdict == "warn")
    lines = problem.message.splitlines()[: 2 if seen.exit_code and problem.check != "json" else 1]
    return f"{problem.check}: {_without_particulars(' '.join(lines), seen.before)}"


def _without_particulars(text: str, files: Tree) -> str:
    """Numbers, quotations and the names of the input go, but not the line of a frame or a class's name."""
    names = set(map(posixpath.basename, files))
    place = r"(?:[^\s'\"(]*/)?(([\w.-]+)(?::[\d:]+)?)"
    text = re.sub(place, lambda found: "…" if found[2] in names else found[1], text)
    text = re.sub(r"""(['"`])(?![\w$]+(?:\.[\w$]+){2,}\1).*?\1""", "…", text)
    return " ".join(re.sub(r"(?<![\w:])\d[\w,]*", "N", text).split())


def result_of(session: Session, case: Case, name: str, trial: Trial, next_step: str) -> CaseResult:
    """`case` is the one that the trial was derived from. `next_step` ends the hint of a failure."""
    if not trial.attempt.runs or (trial.idle and trial.attempt.verdict in ("pass", "skipped")):
        reason = Check("variant", "skipped", f"not exercised: {trial.idle}")
        return session.result_without_run(case, [reason], name)
    attempt = session.excused(case, trial.attempt, name)
    if attempt.verdict != trial.attempt.verdict or attempt.verdict not in ("fail", "warn"):
        return session.result_of(case, attempt, name)
    checks = []
    for check in attempt.checks:
        if check.verdict == attempt.verdict:
            check = replace(check, hint=f"{check.hint}\n{next_step}".strip())
        checks.append(check)
    result = session.result_of(case, attempt._replace(checks=tuple(checks)), name)
    return replace(result, cause=cause_of(attempt))


def save_case(name: str, base: Attempt, trial: Trial) -> str:
    """Write a failed trial as a case that passes once the defect is mended. Returns what to tell the user.

    A failure to save must not take the place of the defect that was found.
    """
    try:
        return _save(name, base, trial)
    except (OSError, SuiteError) as error:  # TOML cannot hold stdin that is not UTF-8, for one
        return f"Not saved: {clip(as_smoke_error(error).message, 200)}"


def _save(name: str, base: Attempt, trial: Trial) -> str:
    case, attempt = trial.case, trial.attempt
    slug = re.sub(r"[^\w.]+", "-", name).strip("-.")[:60]
    folder = case.folder.with_name(f"{case.name}-{slug}")
    # Only the case's snapshots can hold a saved case to the result that a variant lost.
    keeps_snapshots = attempt.failure is not None and attempt.failure.check == same_result.NAME
    if keeps_snapshots and not breaks_snapshots(attempt):
        return "Not saved: the case has no snapshot that would show this."
    if trial.fault == "rerun":
        return "Not saved: it takes several runs to show this."
    if any(redacted(text) != text for text in (decoded(entry.data) for entry in case.files().values())):
        return "Not saved: its files hold a value that pass_env keeps secret."
    written_case = case.folder / "case.toml"  # a target's case has none
    table: dict[str, Any] = {"args": case.steps[0].args, "stdin": case.steps[0].table.stdin or None}
    if written_case.exists():
        table = read_toml(written_case)
    written_steps = table.pop("step", None)
    originals = {run.step.number: run for run in base.runs}
    steps = []
    beside: dict[str, Entry] = {}
    for run in attempt.runs:
        written = written_steps[run.step.number - 1] if written_steps and run.step.number else table
        steps.append(_step_table(written, run, originals[run.step.number], trial))
        if run is attempt.runs[-1] and trial.expects:
            steps[-1] |= trial.expects
            if "exit_code" in trial.expects:
                steps[-1].get("skip", {}).pop("exit-code", None)
        for kind, snapshot in run.step.snapshots.items() if keeps_snapshots else ():
            file = steps[-1][f"{kind}_file"] = f"expected-{kind}-{run.step.number or 1}.txt"
            beside[file] = Entry(snapshot.text.encode())
        report = steps[-1].get("report")
        if isinstance(report, dict) and report.get("schema"):
            report["schema"] = os.path.relpath(case.folder / report["schema"], folder).replace(os.sep, "/")
    surroundings = {key: value for key, value in msgspec.to_builtins(case.surroundings).items() if value}
    table = table | {"step": steps} if written_steps else steps[0]
    # A key whose value is None is left out.
    table |= {"description": f"{case.name} with {name}", "variants": [], "known_issue": None}
    table |= {"setup": case.table.setup or None, "surroundings": surroundings or None}
    if keeps_snapshots:
        beside |= {f"after/{path}": entry for path, entry in as_stored(case.files_after() or {}).items()}
    elif trial.input != "same" or case.files_after() is not None or case.table.files:
        table |= {"may_write": ["*"], "files": None}
    write_case(folder, table, case.files(), beside=beside)
    return f"Saved as the case {folder}."


def _step_table(written: dict[str, Any], run: StepRun, original: StepRun, trial: Trial) -> dict[str, Any]:
    step, kind, has_failed = run.step, trial.input, has_crashed(run) or bool(trial.expects)
    table: dict[str, Any] = written | dict.fromkeys(_SNAPSHOTS)
    for key in ("args", "env", "timeout"):
        if getattr(step, key) != getattr(original.step, key):
            table[key] = getattr(step, key)
    if step.table.stdin != original.step.table.stdin:
        table["stdin"] = step.table.stdin
    if kind == "same":
        return table
    # What a healthy tool says of the changed input is not known yet, so expect only what the trial did.
    table |= dict.fromkeys(_OF_THE_ORIGINAL_INPUT)
    skip = ["exit-code", "errors"]
    if step.report is None or (kind in MAY_BE_REJECTED and has_failed):
        table["report"] = False
        skip.remove("errors")
    elif original.report is None or step.report.findings != original.report.spec.findings:  # another format
        table["report"] = {"from": step.report.origin, "format": step.report.format}
        table["report"] |= {"schema": False, "findings": False, "errors": False}
        if not has_hollow_list(report_bytes(step.report, run.seen) or b"", run.graalvm):
            skip.append("populated")
    else:
        own = table["report"] if isinstance(table.get("report"), dict) else {}
        table["report"] = own | {"sampled": False}
        if step.report.schema is None:
            table["report"]["schema"] = False
        if original.report.spec.findings:
            table["other_findings"] = True
            table["finding"] = None if kind in MAY_BE_REJECTED else _findings_kept(original.report, run)
    table["skip"] = table.get("skip", {}) | dict.fromkeys(skip, "not known until a healthy build has run")
    return table


def _findings_kept(base: Report, run: StepRun) -> list[dict[str, Any]]:
    findings = []
    for places in map(base.places, base.findings):
        if all(place.path in run.seen.before for place in places):
            findings.append({"at_least": sorted_places(places)} if places else {})
    return findings
