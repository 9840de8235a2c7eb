"""`run TARGET`: the suite that `init` would write, with every entry point added, and nothing written."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.outcome import outcome_of, reports_on_input
from harness.pipeline import Pipeline, Probe, can_be_started
from harness.platforms import this_machine
from harness.probes.entry_points import EntryPoints
from harness.progress import Progress
from harness.record.discover import Survey, WrongVersion, crash_on
from harness.record.draft import FIRST_CASE, Draft, FirstCall
from harness.record.new_case import load_draft
from harness.record.proposal import Proposal, is_plain_package, propose, propose_as_it_is
from harness.record.recording import Refusal, refuse_signal_exit, refuse_silent_failure, states_an_error
from harness.redaction import without_credentials
from harness.release.discovery import discover, open_target, require_builds
from harness.release.fetching import empty_result
from harness.release.inventory import Inventory
from harness.release.requirements import check_release, with_file
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.model import HOST
from harness.suite.selection import Options, choose_cases
from harness.text import brief, decoded, first_lines, some

# A schema that was inferred from this very report could not fail.
_SKIPPED = dict.fromkeys(["schema", "findings", "side-effects"], "no suite says what to expect")


def run_target(call: FirstCall, options: Options, progress: Progress, probe: Probe | None = None) -> Result:
    result = empty_result("run", call.target, options)
    errors: list[Check] = []
    with recorded_in(errors, "run"):
        found, proposal = None, propose_as_it_is(call.target, call.release)
        if proposal is None:
            found = _inventory(call, options.platform, progress)
            result = result.changed(suite=found.name, release=found.tag)
            result = check_release(result, found)
            if not (is_plain_package(found) or any(map(can_be_started, result.artifacts))):
                return result
            proposal = propose(found, call.entry, is_pinned=True)
        draft = Draft(proposal, call)
        result = result.changed(suite=draft.outline.name, release=draft.tag)
        ran = _run_draft(draft, proposal, found, options, progress, probe)
        for record in ran.artifacts:
            if found and found.builds:  # its promises were read from this very file, and the rest is said
                news = [check for check in record.checks if check.check == "version" or check.blocks]
                record = replace(record, checks=tuple(news))
            result = with_file(result, record)
        cases = [replace(case, rerun=case.rerun and _rerun(draft, options, case)) for case in ran.cases]
        result = result.changed(cases=tuple(cases)).plus(*ran.checks)
    return result.plus(*errors)


def _inventory(call: FirstCall, platform: str | None, progress: Progress) -> Inventory:
    release = open_target(call.target, call.release, progress)
    found = discover(release, platform or str(this_machine()), spares=False)
    if is_plain_package(found):
        return found
    if not (found.builds or found.checks or platform):
        others = discover(release, spares=False)
        require_builds(others, None)
        raise NoVerdict(
            f"none of its platforms ({some([build.platform.name for build in others.builds], 12)}) "
            f"fits this {this_machine()} machine",
            "Name one with --platform, or check their files with: native-smoke inspect",
        )
    require_builds(found, platform)
    return found


def _run_draft(
    draft: Draft,
    proposal: Proposal,
    found: Inventory | None,
    options: Options,
    progress: Progress,
    probe: Probe | None,
) -> Result:
    if found and not found.builds:  # one package serves every platform
        keys = next(iter(draft.outline.platforms.values()))
        draft.change(platforms={options.platform or str(this_machine()): keys})
    suite = draft.load()
    platform = min(suite.platforms.values(), key=lambda platform: platform.inspect_only)
    chosen = replace(options, release=draft.tag, platform=platform.name, cases=())
    with Pipeline(suite, chosen, progress) as pipeline, ExitStack() as cleanup:
        if pipeline.binary is None:
            return pipeline.result
        session = pipeline.open(suite.environments[HOST])
        with progress.task(f"running {draft.outline.name}"):
            fault, notes = _plan(draft, session, proposal)
            session.suite = draft.load()
            cases = _cases_of(draft, session)
            entry_points = EntryPoints(session, cases, found, cleanup)
        everything = replace(suite, cases=(*cases.values(), *entry_points.cases))
        names = {case.name for case in choose_cases(everything, options.cases)}
        refused = cases.pop(FIRST_CASE) if fault else None
        asked = [case for name, case in cases.items() if name in names]
        results, errors = pipeline.run_cases(session.environment, asked, probe)
        if fault and refused and FIRST_CASE in names:
            results.append(session.result_of(refused, session.attempt(refused, ())._replace(checks=(fault,))))
        if any(case.case == FIRST_CASE and case.is_red for case in results):
            notes = []  # what is left unchecked no longer matters
        if draft.outline.has_install_script and results and all(case.is_red for case in results):
            said = next(check.message for check in results[0].checks if check.blocks)
            hint = "If it needs that, write a suite with init, and set scripts = true under [install]."
            raise NoVerdict(f"it does not work, and its install script was not run: {said}", hint)
        results += entry_points.run(names)
        return pipeline.summarise(results, [*errors, *notes, *entry_points.notes])


def _plan(draft: Draft, session: Session, proposal: Proposal) -> tuple[Check | None, list[Check]]:
    """What keeps the call with ARGS from being a case, if anything, and what else there is to say."""
    notes = []
    if proposal.load_case:
        draft.plan_text_case("load", proposal.load_case)
    else:
        version = draft.learn_version(session)
        draft.plan_version_and_help(session, version)
        if isinstance(version, WrongVersion) and not draft.tag:  # it crashed
            draft.plan_text_case("version", version.table)
        notes = _plan_usual_spellings(draft, session)
    has_answered = bool(draft.plans or draft.outline.version)
    if not draft.call.has_input:
        if not has_answered:
            seen = session.ask(["--help"])
            said = first_lines(decoded(seen.stderr or seen.stdout))
            raise NoVerdict(
                f"{draft.outline.name} prints neither a version nor a help, so nothing was checked{said}",
                "Give it something to do: native-smoke run TARGET --repo DIR -- ARGS",
            )
        return None, notes
    try:
        first = draft.plan_first(session)
        seen = first.runs[0]
        if first.is_usage:
            message = f"it refused the arguments{first_lines(decoded(seen.stderr or seen.stdout))}"
            return Check("run", "error", message, "Give it what it needs after --."), []
        refuse_signal_exit(seen)
        if first.report is None:
            refuse_silent_failure(seen)
    except Refusal as refusal:
        return refusal.reason, []
    given = draft.plans[FIRST_CASE].given
    given["exit_code"] = seen.exit_code
    if errors := first.report and first.report.errors():
        given["errors"] = len(errors)
    return None, [*notes, *_doubts(draft, first, has_answered)]


def _plan_usual_spellings(draft: Draft, session: Session) -> list[Check]:
    """Users type --version and --help, whichever spelling works. Returns what stays unchecked."""
    answers = {}
    for name in ("help", "version"):
        plan = draft.plans.get(name)
        if not plan or plan.given["args"] != [f"--{name}"]:
            answers[name] = session.ask([f"--{name}"])
    notes = []
    for name, seen in answers.items():
        word, outcome = f"--{name}", outcome_of(seen)
        # A program that answers no other word either may be a server that takes no notice of them.
        is_fault = bool(draft.plans) if outcome == "hung" else crash_on(session, word, seen)
        if is_fault:
            draft.plan_text_case(name, {"args": [word]})
        elif name not in draft.plans and not (name == "version" and draft.outline.version):
            ending = "hangs" if outcome == "hung" else f"exits {seen.exit_code}"
            message = f"its {name} was not found, and is not checked: {word} {ending}"
            if outcome in ("hung", "rejected"):
                notes.append(Check(name, "warn", message + first_lines(decoded(seen.stderr))))
            else:
                notes.append(Check(name, "skipped", message))
    return notes


def _doubts(draft: Draft, first: Survey, has_answered: bool) -> Iterator[Check]:
    """With no suite, nothing says whether these are right."""
    seen, report = first.runs[0], first.report
    for caveat in draft.caveats:
        message = caveat.removeprefix("WARNING: ")
        yield Check(FIRST_CASE, "skipped" if message == caveat else "warn", message)
    if report and report.errors():
        yield Check("errors", "warn", f"its report lists a failure: {brief(report.errors()[0][1], 300)}")
    elif report and not report.findings and states_an_error(report):
        yield Check("errors", "warn", f"its report states an error: {brief(report.document, 300)}")
    elif seen.exit_code and not (report.findings if report else reports_on_input(seen)):
        message = f"it exited {seen.exit_code}, and cites no file of the sample"
        message += first_lines(decoded(seen.stderr or seen.stdout))
        yield Check(FIRST_CASE, "warn", message, "It may have failed. If that is right, record it with init.")
    if not (seen.stdout or seen.stderr or seen.report_file or seen.before != seen.after):
        message = "it printed and wrote nothing, as a program that does nothing would"
        hint = "Give it files that it has work to do on, or arguments that make it print its result."
        yield Check(FIRST_CASE, "warn" if has_answered else "error", message, hint)


def _cases_of(draft: Draft, session: Session) -> dict[str, Case]:
    cases = {}
    for name, plan in draft.plans.items():
        case = load_draft(session.suite, plan.given | {"skip": _SKIPPED})
        cases[name] = replace(case, name=name, fixture=plan.files)
    return cases


def _rerun(draft: Draft, options: Options, case: CaseResult) -> str:
    call = draft.call
    words = ["native-smoke", "run", without_credentials(call.target)]
    flags = {
        "--release": draft.tag,
        "--platform": options.platform,
        "--entry": call.entry,
        "--repo": call.repo,
    }
    for flag, value in [*flags.items(), *(("--allow-empty", query) for query in call.allow_empty)]:
        if value:
            words += [flag, str(value)]
    switches = {"--no-report": call.no_report, "--variants": case.variant, "--keep-temp": True}
    words += ["--case", case.case, *(flag for flag, is_on in switches.items() if is_on)]
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote([*words, "--", *call.args] if call.args else words)
