"""`run TARGET`: the suite that `init` would write, with every entry point added, and nothing written."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from msgspec.structs import replace

from harness.errors import NoVerdict, SmokeError
from harness.judge.attempt import Attempt
from harness.judge.blame import admissions_in
from harness.judge.diagnose import error_lines
from harness.judge.help_text import subcommands_in
from harness.judge.outcome import crash_in, outcome_of, reports_on_input
from harness.judge.risky import risk_of
from harness.pipeline import Pipeline, Probe, can_be_started
from harness.platforms import this_machine
from harness.probes.confinement import PATIENCE, Side, excuse_denial, strictest
from harness.probes.derived import complaint_in, stack_in
from harness.probes.parity import Pair
from harness.probes.previous import Previous, find_previous, without_previous
from harness.probes.regressions import IF_MEANT, check_nothing_lost, held_to
from harness.probes.verdicts import optional_module_in
from harness.progress import Progress
from harness.record.discover import Survey, Version, WrongVersion, crash_on, find_help, find_version
from harness.record.draft import FIRST_CASE, Draft, FirstCall, draft_as_it_is, draft_of, is_plain_package
from harness.record.new_case import load_draft
from harness.record.recording import Refusal, refuse_signal_exit, refuse_silent_failure, states_an_error
from harness.redaction import without_credentials
from harness.release.binary.reading import has_library_name
from harness.release.discovery import discover, open_target, programs_in, require_builds
from harness.release.discovery.gathering import identity_of
from harness.release.entry_points import RUNTIMES, commands_of, runtime_calls, runtime_of
from harness.release.inventory import Inventory, empty_result
from harness.release.requirements import check_release, with_file
from harness.release.sources import Release
from harness.result import CaseResult, Check, Result, Verdict, recorded_in
from harness.run.session import Session
from harness.suite.case import Case, default_case
from harness.suite.model import HOST, StepTable
from harness.suite.selection import Options, choose_cases
from harness.text import brief, decoded, first_lines, some

MAX_SUBCOMMANDS = 300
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
        self.found: Inventory | None = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            with recorded_in([], "run") as errors:
                self._prepare(cleanup)
            self.push(cleanup.pop_all())
        self.result = self.result.plus(*errors)
        return self

    def _prepare(self, cleanup: ExitStack) -> None:
        call, options = self.call, self.options
        platform = options.platform or str(this_machine())
        release, draft = None, draft_as_it_is(call)
        if draft is None:
            release = open_target(call.target, call.release, self.progress)
            self.found = discover(release, platform, spares=False)
        name, earlier, said = find_previous(None, release, self.found, options.against, platform)
        if release and (found := self.found):
            result = check_release(self.result.changed(suite=found.name, release=found.tag), found, earlier)
            if result.verdict != "fail" and not is_plain_package(found):  # as a lost platform is
                _require_own_build(release, found, options.platform)
            self.result = result
            if not (is_plain_package(found) or any(map(can_be_started, result.artifacts))):
                return
            draft = draft_of(found, call)
        assert draft
        self.draft = draft
        self.result = self.result.changed(suite=draft.name, release=draft.tag)
        suite = draft.load_for(platform)
        chosen = replace(options, release=draft.tag, platform=next(iter(suite.platforms)), cases=())
        self.pipeline = cleanup.enter_context(Pipeline(suite, chosen, self.progress, self.result.command))
        if self.pipeline.binary is None:
            return
        self.session = session = self.pipeline.open(suite.environments[HOST])
        session.options = replace(chosen, platform=options.platform)
        with self.progress.task(f"running {draft.name}"):
            try:
                if name:
                    self.previous = Previous(self.pipeline, name, cleanup, earlier)
                    _plan_as_before(draft, self.previous.beside(session))
            except SmokeError as error:
                self.previous, said = None, without_previous(options.against, error, name)
            self._fault, self._notes = _plan(draft, session)
            session.suite = draft.load()
            cases = _cases_of(draft, session)
            try:
                if self.previous:
                    self.previous.require_working(session, list(cases.values()))
            except NoVerdict as error:
                self.previous, said = None, without_previous(options.against, error, name)
            self.entry_points = EntryPoints(self, cases, cleanup)
        self.cases, self.result = cases, self.result.plus(said)

    def run(self, probe: Probe | None = None) -> Result:
        if self.pipeline is None:
            return self.result
        result, ran = self.result, self.pipeline.result
        with recorded_in([], "run") as errors:
            if self.cases:
                ran = self._run_cases(self.pipeline, probe)
        for record in ran.artifacts:
            if self.found and self.found.builds:  # its promises were read from this very file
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
        runnable = [case for case in asked if case is not refused]
        results, errors = pipeline.run_cases(session.environment, runnable, probe)
        if refused and self._fault:
            attempt = session.attempt(refused, ())._replace(checks=(self._fault,))
            results.append(session.result_of(refused, attempt))
        if self.previous and not errors:
            pair = Pair(session, self.previous)
            results, errors = held_to(pair, asked, results, reads_reports=not self.call.no_report)
        if any(case.case == FIRST_CASE and case.is_red for case in results):
            notes = []  # what is left unchecked no longer matters
        is_dead = results and all(case.is_red for case in results)
        if self.draft.has_install_script and is_dead:
            said = next(check.message for check in results[0].checks if check.blocks)
            hint = "If it needs that, write a suite with init, and set scripts = true under [install]."
            raise NoVerdict(f"it does not work, and its install script was not run: {said}", hint)
        others = [case for case in self.entry_points.cases if case.name in names]
        results += session.each(others, self.entry_points.result_of)
        return pipeline.summarise(results, [*errors, *notes, *self.entry_points.notes])


def _require_own_build(release: Release, found: Inventory, platform: str | None) -> None:
    if not (found.builds or found.checks or platform):
        others = discover(release, spares=False)
        require_builds(others, None)
        names = some([build.platform.name for build in others.builds], 12)
        hint = "Name one with --platform, or check their files with: native-smoke inspect"
        raise NoVerdict(f"none of its platforms ({names}) fits this {this_machine()} machine", hint)
    require_builds(found, platform)


def _plan_as_before(draft: Draft, previous: Session) -> None:
    """However the previous release told its version and its help, this one is asked so too."""
    if draft.install and draft.install["command"] in RUNTIMES:
        return
    version = find_version(previous, None)
    answers = {"version": version.case if isinstance(version, Version) else None, "help": find_help(previous)}
    draft.asked_before = {name: keys["args"] for name, keys in answers.items() if keys}


def _plan(draft: Draft, session: Session) -> tuple[Check | None, list[Check]]:
    """What keeps the call with ARGS from being a case, if anything, and what else there is to say."""
    notes = []
    if draft.load_case:
        draft.plan_text_case("load", draft.load_case)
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
    has_answered = bool(draft.plans or draft.version)
    if not draft.call.has_input:
        if has_answered:
            return None, notes
        seen = session.ask(["--help"])
        said = first_lines(decoded(seen.stderr or seen.stdout))
        problem = f"{draft.name} prints neither a version nor a help, so nothing was checked{said}"
        raise NoVerdict(problem, "Give it something to do: native-smoke run TARGET --repo DIR -- ARGS")
    if draft.call.is_server:
        draft.plan_server(session)
        return None, notes
    try:
        first = draft.plan_first(session)
        seen = first.runs[0]
        if first.is_usage:
            message = f"it refused the arguments{complaint_in(seen)}"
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
    notes = []
    for name, word in (("help", "--help"), ("version", "--version")):
        if name in draft.plans and draft.plans[name].given["args"] == [word]:
            continue
        seen = session.ask([word])
        outcome = outcome_of(seen)
        # A program that answers no other word either may be a server that takes no notice of them.
        is_fault = bool(draft.plans) if outcome == "hung" else crash_on(session, word, seen)
        if is_fault:
            draft.plan_text_case(name, {"args": [word]})
        elif name not in draft.plans and not (name == "version" and draft.version):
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
    elif seen.exit_code and (stack := stack_in(seen)):
        yield Check(FIRST_CASE, "warn", f"it rejected the sample{first_lines(stack.quote, 1)}")
    elif seen.exit_code and not (report.findings if report else reports_on_input(seen)):
        message = f"it exited {seen.exit_code}, and cites no file of the sample{complaint_in(seen)}"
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
        may_reject = name == FIRST_CASE and not case.has_server
        cases[name] = replace(case, name=name, fixture=plan.files, may_reject=may_reject)
    return cases


def _words_of(call: FirstCall) -> tuple[str, ...]:
    words = [without_credentials(call.target)]
    flags = [("--entry", call.entry), ("--repo", call.repo), ("--protocol", call.protocol)]
    flags += [("--http", line) for line in call.http]
    for flag, value in [*flags, *(("--allow-empty", query) for query in call.allow_empty)]:
        if value:
            words += [flag, str(value)]
    return (*words, "--no-report") if call.no_report else tuple(words)


class EntryPoints:
    """Each subcommand, each other command and the package as a library. Nobody wrote these runs."""

    def __init__(self, target: TargetRun, asked: Mapping[str, Case], cleanup: ExitStack) -> None:
        """`asked` are the cases of the main command. `cleanup` closes the sessions of other programs."""
        session, found, previous = target.session, target.found, target.previous
        self.cases: list[Case] = []
        self.commands: list[str] = []  # the others that the package installs
        self.notes: list[Check] = []
        self.helps: dict[tuple[str, ...], Attempt] = {}  # by the subcommand that was asked
        self._session, self._previous = session, previous
        self._dropped: set[str] = set()  # the cases of subcommands that the help no longer lists
        self._sessions: dict[str, Session] = {}
        self._former_calls: set[str] = set()  # entry points that only the previous release claims
        self._risky: list[str] = []
        blank = default_case(session.suite.table, None, "", {})
        self._blank = replace(blank, confinement=strictest(session, blank))
        self._base: Attempt | None = None
        if base := asked.get("help") or asked.get("version") or asked.get("load"):
            self._learn_from(base)
        install = session.suite.table.install
        if found and found.package and install:
            for command in commands_of(found.package):
                if command != install.command:
                    self.commands.append(command)
                    self._add(f"{command} --help", ["--help"], command, risk=command)
            calls = runtime_calls(found.package)
            before = previous.found.package if previous and previous.found else None
            if previous and before and identity_of(before)[0] == identity_of(found.package)[0]:
                self._former_calls = runtime_calls(before).keys() - calls.keys()
                calls |= runtime_calls(before)
                if lost := [name for name in commands_of(before) if name not in commands_of(found.package)]:
                    message = f"it no longer installs the command {some(lost)}, as {previous.name} did"
                    self.notes.append(Check("against", "fail", message, IF_MEANT))
            for title, args in calls.items():
                if "load" not in asked or tuple(args) != asked["load"].steps[0].args:
                    self._add(title, args, runtime_of(found.package))
        elif found:
            self._add_programs_beside(found, cleanup)
        if self._risky:
            message = f"not started, since this system cannot confine them: {some(self._risky, 10)}"
            self.notes.append(Check("confinement", "skipped", message))

    def _learn_from(self, base: Case) -> None:
        """How the tool can be confined, how long it takes to start, and which subcommands it has."""
        attempt = self._session.attempt(base, keep=False)
        if attempt.failure:
            return
        side = Side(self._session, base, attempt)
        self._base = side.base
        if side.obstacle:
            self.notes.append(side.obstacle)
            return
        timeout = min(base.steps[0].timeout, PATIENCE + 10 * attempt.seen.seconds)
        self._blank = replace(self._blank.with_steps(timeout=timeout), confinement=side.case.confinement)
        if base.name != "help":
            return
        (word,) = base.steps[0].args
        names = subcommands_in(decoded(attempt.seen.stdout + b"\n" + attempt.seen.stderr))
        self.helps[()] = attempt
        before = []
        if self._previous:
            seen = self._previous.beside(self._session).ask([word])
            before = subcommands_in(decoded(seen.stdout + b"\n" + seen.stderr))
        for name in list(dict.fromkeys(names + before))[:MAX_SUBCOMMANDS]:
            args = [name, word] if word.startswith("-") else [word, name]
            self._add(" ".join(args), args, risk=name)
            if name not in names:
                self._dropped.add(" ".join(args))
        if left := names[MAX_SUBCOMMANDS:]:
            message = f"only the first {MAX_SUBCOMMANDS} subcommands were started, and not {some(left)}"
            self.notes.append(Check("help", "warn", message))

    def _add_programs_beside(self, found: Inventory, cleanup: ExitStack) -> None:
        """Those that users unpack together with it. Each needs a session of its own."""
        session, artifact = self._session, self._session.binary.artifact
        own = [build for build in found.builds if build.asset == artifact.asset]
        for name, path in programs_in(own).items():
            is_beside = posixpath.dirname(path) == posixpath.dirname(artifact.binary_name)
            if not is_beside or path == artifact.binary_name or has_library_name(path):
                continue
            other = replace(artifact, binary=artifact.root / path, binary_sha256=artifact.files[path].sha256)
            binary = replace(session.binary, artifact=other)
            opened = Session(session.suite, session.options, binary, session.environment, session.progress)
            session.companions.append(cleanup.enter_context(opened))
            self._sessions[f"{name} --help"] = opened
            self._add(f"{name} --help", ["--help"], risk=name)

    def _add(self, title: str, args: Sequence[str], command: str | None = None, risk: str = "") -> None:
        """A command may take no notice of --help, and do its work."""
        if risk_of(risk) and not self._session.runner.can_confine:
            self._risky.append(risk)
            return
        table = StepTable(command=(command,) if command else None, report=False)
        self.cases.append(replace(self._blank.with_steps(args=tuple(args), table=table), name=title))

    def result_of(self, case: Case) -> CaseResult:
        session = self._sessions.get(case.name, self._session)
        attempt = session.attempt(case, ["crash"])
        run = attempt.runs[-1]
        if session is self._session and not run.step.table.command:
            self.helps[run.step.args[:-1]] = attempt
        lost = None if session is not self._session else self._check_against_previous(case, attempt)
        if case.name in self._former_calls or case.name in self._dropped:  # nothing else is promised of it
            verdict: Verdict = "pass" if run.outcome == "worked" else "skipped"
            attempt = attempt._replace(checks=(lost or Check("against", verdict),))
        elif attempt.failure and (module := optional_module_in(session, attempt.failure.message)):
            attempt = attempt.only_warning(f"This only warns, since {module} comes with an extra.")
        elif run.outcome == "crashed" and not attempt.failure and (crash := crash_in(run.seen)):
            attempt = attempt.plus(crash)
        elif lost and run.outcome != "crashed":
            attempt = attempt._replace(checks=(lost,))
        elif run.outcome == "hung":
            attempt = attempt.only_warning("This only warns, since it may be a server that has no help.")
        elif run.outcome == "rejected":
            message = f"it exited {run.seen.exit_code}{error_lines(decoded(run.seen.stderr))}"
            hint = "It may have failed, or have no help."
            attempt = attempt.plus(Check("exit-code", "warn", message, hint))
        if case.name in self._dropped:
            attempt = attempt.only_warning("This only warns, since the help no longer lists it.")
        return session.result_of(case, excuse_denial(self._base, attempt) if self._base else attempt)

    def _check_against_previous(self, case: Case, ours: Attempt) -> Check | None:
        seen = ours.seen
        has_answered = seen.exit_code == 0 and seen.stdout.strip() and ours.runs[-1].outcome == "worked"
        if not self._previous or has_answered:
            return None
        with suppress(NoVerdict):  # it has no such command
            theirs = self._previous.beside(self._session).attempt(case, (), keep=False)
            return check_nothing_lost(ours, theirs, self._previous.name, reads_reports=False)
        return None
