"""`run TARGET`: the suite that `init` would write, with every entry point added, and nothing written."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

from msgspec.structs import replace

from harness.errors import NoVerdict, SmokeError
from harness.judge.blame import admissions_in
from harness.judge.diagnose import error_lines, find_crash
from harness.judge.outcome import end_of_stderr, outcome_of, reports_on_input
from harness.pipeline import Pipeline, Probe, can_be_started
from harness.platforms import this_machine
from harness.probes.entry_points import EntryPoints
from harness.probes.previous import Previous, find_previous, without_previous
from harness.probes.regressions import held_to
from harness.progress import Progress
from harness.record.discover import Survey, Version, WrongVersion, crash_on, find_help, find_version
from harness.record.draft import FIRST_CASE, Draft, FirstCall
from harness.record.new_case import load_draft
from harness.record.proposal import Proposal, is_plain_package, propose, propose_as_it_is
from harness.record.recording import Refusal, refuse_signal_exit, refuse_silent_failure, states_an_error
from harness.redaction import without_credentials
from harness.release.discovery import discover, open_target, require_builds
from harness.release.entry_points import RUNTIMES
from harness.release.fetching import empty_result
from harness.release.inventory import Inventory
from harness.release.requirements import check_release, with_file
from harness.release.sources import Release
from harness.result import Check, Result, recorded_in
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.model import HOST
from harness.suite.selection import Options, choose_cases
from harness.text import brief, decoded, first_lines, some

# A schema that was inferred from this very report could not fail.
_SKIPPED = dict.fromkeys(["schema", "findings", "side-effects"], "no suite says what to expect")


class TargetRun(ExitStack):
    """Entering it installs the target and the previous release, and learns what to run."""

    def __init__(self, call: FirstCall, options: Options, progress: Progress, command: str = "run") -> None:
        super().__init__()
        self.call, self.progress = call, progress
        self.options = replace(options, target=_words_of(call), args=call.args)
        self.result = empty_result(command, call.target, options)
        self.pipeline: Pipeline | None = None
        self.previous: Previous | None = None
        self.cases: dict[str, Case] = {}  # of the main command. If there is none, the result says why
        self._found: Inventory | None = None

    def __enter__(self) -> Self:
        errors: list[Check] = []
        with ExitStack() as cleanup:
            with recorded_in(errors, "run"):
                self._prepare(cleanup)
            self.push(cleanup.pop_all())
        self.result = self.result.plus(*errors)
        return self

    def _prepare(self, cleanup: ExitStack) -> None:
        call, options = self.call, self.options
        platform = options.platform or str(this_machine())
        release, proposal = None, propose_as_it_is(call.target, call.release)
        if proposal is None:
            release = open_target(call.target, call.release, self.progress)
            self._found = discover(release, platform, spares=False)
        name, earlier, said = find_previous(None, release, self._found, options.against, platform)
        if release and (found := self._found):
            result = check_release(self.result.changed(suite=found.name, release=found.tag), found, earlier)
            if result.verdict != "fail":  # as it is for a platform that was lost
                _require_program(release, found, options.platform)
            self.result = result
            if not (is_plain_package(found) or any(map(can_be_started, result.artifacts))):
                return
            proposal = propose(found, call.entry, is_pinned=True)
        assert proposal
        self.draft = draft = Draft(proposal, call)
        self.result = self.result.changed(suite=draft.outline.name, release=draft.tag)
        suite = draft.load_for(platform)
        chosen = replace(options, release=draft.tag, platform=next(iter(suite.platforms)), cases=())
        self.pipeline = cleanup.enter_context(Pipeline(suite, chosen, self.progress, self.result.command))
        if self.pipeline.binary is None:
            return
        self.session = session = self.pipeline.open(suite.environments[HOST])
        session.options = replace(chosen, platform=options.platform)
        with self.progress.task(f"running {draft.outline.name}"):
            try:
                if name:
                    self.previous = Previous(self.pipeline, name, cleanup, earlier)
                    _plan_as_before(draft, self.previous.beside(session))
            except SmokeError as error:
                self.previous, said = None, without_previous(options.against, error, name)
            self._fault, self._notes = _plan(draft, session, proposal)
            session.suite = draft.load()
            cases = _cases_of(draft, session)
            try:
                if self.previous:
                    self.previous.require_working(session, list(cases.values()))
            except NoVerdict as error:
                self.previous, said = None, without_previous(options.against, error, name)
            self.entry_points = EntryPoints(session, cases, self._found, self.previous, cleanup)
        self.cases, self.result = cases, self.result.plus(said)

    def run(self, probe: Probe | None = None) -> Result:
        if self.pipeline is None:
            return self.result
        result, ran = self.result, self.pipeline.result
        errors: list[Check] = []
        with recorded_in(errors, "run"):
            if self.cases:
                ran = self._run_cases(self.pipeline, probe)
        for record in ran.artifacts:
            if self._found and self._found.builds:  # its promises were read from this very file
                news = [check for check in record.checks if check.check == "version" or check.blocks]
                record = replace(record, checks=tuple(news))
            result = with_file(result, record)
        return result.changed(cases=ran.cases).plus(*ran.checks, *errors)

    def _run_cases(self, pipeline: Pipeline, probe: Probe | None) -> Result:
        session, notes = self.session, self._notes
        everything = replace(session.suite, cases=(*self.cases.values(), *self.entry_points.cases))
        names = {case.name for case in choose_cases(everything, self.options.cases)}
        asked = [case for name, case in self.cases.items() if name in names]
        refused = self.cases[FIRST_CASE] if self._fault and FIRST_CASE in names else None
        results, errors = pipeline.run_cases(
            session.environment, [c for c in asked if c is not refused], probe
        )
        if refused and self._fault:
            attempt = session.attempt(refused, ())._replace(checks=(self._fault,))
            results.append(session.result_of(refused, attempt))
        if self.previous and not errors:
            results, errors = held_to(
                self.previous, session, asked, results, reads_reports=not self.call.no_report
            )
        if any(case.case == FIRST_CASE and case.is_red for case in results):
            notes = []  # what is left unchecked no longer matters
        is_dead = results and all(case.is_red for case in results)
        if self.draft.outline.has_install_script and is_dead:
            said = next(check.message for check in results[0].checks if check.blocks)
            hint = "If it needs that, write a suite with init, and set scripts = true under [install]."
            raise NoVerdict(f"it does not work, and its install script was not run: {said}", hint)
        results += self.entry_points.run(names)
        return pipeline.summarise(results, [*errors, *notes, *self.entry_points.notes])


def _require_program(release: Release, found: Inventory, platform: str | None) -> None:
    if is_plain_package(found):
        return
    if not (found.builds or found.checks or platform):
        others = discover(release, spares=False)
        require_builds(others, None)
        raise NoVerdict(
            f"none of its platforms ({some([build.platform.name for build in others.builds], 12)}) "
            f"fits this {this_machine()} machine",
            "Name one with --platform, or check their files with: native-smoke inspect",
        )
    require_builds(found, platform)


def _plan_as_before(draft: Draft, previous: Session) -> None:
    """However the previous release told its version and its help, this one is asked so too."""
    if draft.outline.install and draft.outline.install["command"] in RUNTIMES:
        return
    version = find_version(previous, None)
    answers = {"version": version.case if isinstance(version, Version) else None, "help": find_help(previous)}
    draft.asked_before = {name: keys["args"] for name, keys in answers.items() if keys}


def _plan(draft: Draft, session: Session, proposal: Proposal) -> tuple[Check | None, list[Check]]:
    """What keeps the call with ARGS from being a case, if anything, and what else there is to say."""
    notes = []
    if proposal.load_case:
        draft.plan_text_case("load", proposal.load_case)
    else:
        version = draft.learn_version(session)
        draft.plan_version_and_help(session, version)
        # With no tag, it crashed. With no other case, nothing would be run to check the version.
        if isinstance(version, WrongVersion) and not (draft.tag and draft.plans):
            draft.plan_text_case("version", version.table)
        notes = _plan_usual_spellings(draft, session)
        for name, args in draft.asked_before.items():
            if name not in draft.plans or draft.plans[name].given["args"] != args:
                keys = {"args": args, "skip": {"exit-code": "the previous release is the judge"}}
                draft.plan_text_case(args[0] if name in draft.plans else name, keys)
                notes = [note for note in notes if note.check != name]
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
    if draft.call.server.is_given:
        draft.plan_server(session)
        return None, notes
    try:
        first = draft.plan_first(session)
        seen = first.runs[0]
        if first.is_usage:
            message = f"it refused the arguments{error_lines(decoded(seen.stderr or seen.stdout))}"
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
    elif seen.exit_code and (stack := find_crash(end_of_stderr(seen))):
        yield Check(FIRST_CASE, "warn", f"it rejected the sample{first_lines(stack.quote, 1)}")
    elif seen.exit_code and not (report.findings if report else reports_on_input(seen)):
        message = f"it exited {seen.exit_code}, and cites no file of the sample"
        message += error_lines(decoded(seen.stderr or seen.stdout))
        yield Check(FIRST_CASE, "warn", message, "It may have failed. If that is right, record it with init.")
    elif admission := next(admissions_in(seen), None):
        yield Check(FIRST_CASE, "warn", f"it may have failed{admission.shown}")
    if not (seen.stdout or seen.stderr or seen.report_file or seen.before != seen.after):
        message = "it printed and wrote nothing, as a program that does nothing would"
        hint = "Give it files that it has work to do on, or arguments that make it print its result."
        yield Check(FIRST_CASE, "warn" if has_answered else "error", message, hint)


def _cases_of(draft: Draft, session: Session) -> dict[str, Case]:
    cases = {}
    for name, plan in draft.plans.items():
        case = load_draft(session.suite, plan.given | {"skip": _SKIPPED | plan.given.get("skip", {})})
        cases[name] = replace(
            case, name=name, fixture=plan.files, may_reject=name == FIRST_CASE and not case.has_server
        )
    return cases


def _words_of(call: FirstCall) -> tuple[str, ...]:
    words = [without_credentials(call.target)]
    flags = [("--entry", call.entry), ("--repo", call.repo), ("--protocol", call.protocol)]
    flags += [("--http", line) for line in call.http]
    for flag, value in [*flags, *(("--allow-empty", query) for query in call.allow_empty)]:
        if value:
            words += [flag, str(value)]
    return (*words, "--no-report") if call.no_report else tuple(words)
