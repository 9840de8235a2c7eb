"""`explore`: after all that `run` does, runs that nobody wrote, judged beside the previous release."""

import re
import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt
from harness.probes.confinement import Side, strictest
from harness.probes.explore import corpus as corpora
from harness.probes.explore.commands import Helps, calls_of, calls_of_subcommand, other_subcommands
from harness.probes.explore.explorer import DEFAULT_SECONDS, Explorer
from harness.probes.explore.handshakes import shake_hands
from harness.probes.explore.plan import Job, Lesson, Limits, Plan
from harness.probes.explore.summary import what_was_covered, what_was_read
from harness.probes.explore.trials import Trials
from harness.probes.parity import Pair
from harness.probes.previous import Previous
from harness.probes.regressions import SuiteRun
from harness.probes.target_run import TargetRun
from harness.probes.variants import STDIN, Variator
from harness.probes.verdicts import Judge
from harness.progress import Progress
from harness.record.draft import FIRST_CASE, SUITE_FILE, FirstCall
from harness.record.inputs import take_inputs
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import Session
from harness.suite.case import Case, default_case
from harness.suite.load import Suite
from harness.suite.selection import ALL, Options
from harness.text import count, some
from harness.tree import Entry, write_tree

SUITES_OPTIONS = 500  # runs of an option alone, which a suite gets however long they take
_MOST_KINDS = 5  # of files in a sample

Opened = SuiteRun | TargetRun


def explore(
    subject: Suite | FirstCall, options: Options, limits: Limits, progress: Progress, *, save: bool = False
) -> Result:
    sides: dict[str, Side] = {}
    servers: dict[str, Side] = {}  # from which no run is made up

    def keep(session: Session, case: Case, attempt: Attempt) -> list[CaseResult]:
        if isinstance(subject, FirstCall):
            case = replace(case, folder=_folder_for(session) / case.name)
        side = Side(session, case, attempt)
        if case.has_server:
            servers[case.name] = side
        if side.obstacle:
            return [session.result_without_run(case, [side.obstacle], "options")]
        sides[case.name] = side
        return []

    limits = _with_defaults(subject, limits)
    with _open(subject, options, progress) as opened:
        result = opened.run(keep)
        checks: list[Check] = []
        made: list[CaseResult] = []
        with recorded_in(checks, "explore"):
            if sides:
                try:
                    made = _explore(opened, sides, limits, checks, save)
                except SuiteError as error:  # which must not take the place of a defect that was found
                    if result.verdict != "fail":
                        raise
                    checks.append(Check.from_error(error, "explore"))
            elif servers:
                side = servers[min(servers)]
                made = shake_hands(opened, side, _helps_of(opened, side.session), opened.previous, checks)
                if all(one.verdict == "skipped" for one in made):
                    hint = "Use run, or add another case."
                    raise NoVerdict("no run can be made up from a case with a server", hint)
            elif not result.exit_code:
                raise NoVerdict("no run can be made up from any case")
    order = {case.case: number for number, case in enumerate(result.cases)}
    cases = sorted([*result.cases, *made], key=lambda one: order[one.case])
    return result.changed(cases=tuple(cases)).plus(*checks)


def dry_run(
    subject: Suite | FirstCall, options: Options, limits: Limits, progress: Progress
) -> tuple[list[Job], Result]:
    """Asks the binary for its version and its help, and for nothing else. It is taken to accept every run."""
    limits = _with_defaults(subject, limits)
    idle = subject if isinstance(subject, Suite) else replace(subject, repo=None, args=(), stdin="")
    jobs: list[Job] = []
    checks: list[Check] = []
    with _open(idle, replace(options, against="none"), progress) as opened:
        pipeline = opened.pipeline
        result = opened.result if isinstance(opened, TargetRun) else opened.pipeline.result
        with recorded_in(checks, "explore"):
            if not (pipeline and pipeline.binary):
                return jobs, result
            session = pipeline.open(pipeline.environments[0])
            cases = list(filter(session.takes, pipeline.cases))
            if isinstance(subject, FirstCall):
                binary = session.binary.artifact.binary
                inputs = take_inputs(subject.repo, subject.args, subject.stdin, binary)
                case = default_case(session.suite.table, None, FIRST_CASE, inputs.files)
                cases = [case.with_steps(args=tuple(inputs.args))]
            cases = [replace(case, confinement=strictest(session, case)) for case in cases]
            helps = _helps_of(opened, session)
            calls = calls_of(cases, helps)
            subcommands = [] if limits.only else other_subcommands(calls, helps, DEFAULT_SECONDS, checks)
            plan = Plan(session, calls, subcommands, [], limits)
            for job in plan.jobs(len(plan.options)):
                if len(jobs) == limits.budget:
                    break
                lesson: Future[Lesson] = Future()
                lesson.set_result(Lesson([job.choices]))
                plan.started(job, lesson)
                jobs.append(job)
            checks += what_was_read(plan, helps, limits, has_corpus=bool(limits.corpus))
        return jobs, result.plus(*checks)


def _with_defaults(subject: Suite | FirstCall, limits: Limits) -> Limits:
    if isinstance(subject, Suite):
        table = subject.table.explore
        named = [table.corpus] if isinstance(table.corpus, str) else table.corpus
        own = [one if re.match("none$|pypi:|npm:", one) else str(subject.folder / one) for one in named]
        limits = limits._replace(budget=limits.budget or table.budget, corpus=limits.corpus or own)
    corpora.require_sources(limits.corpus)
    return limits


def _open(subject: Suite | FirstCall, options: Options, progress: Progress) -> Opened:
    if options.environment == ALL:
        raise SuiteError("explore takes one environment")
    if isinstance(subject, Suite):
        return SuiteRun(subject, options, progress, "explore")
    return TargetRun(subject, options, progress, "explore")


def _explore(
    opened: Opened, sides: dict[str, Side], limits: Limits, checks: list[Check], save: bool
) -> list[CaseResult]:
    session, is_target = next(iter(sides.values())).session, isinstance(opened, TargetRun)
    if is_target:  # its version and its help stand in where it was given no work
        name = next(name for name in (FIRST_CASE, "help", *sorted(sides)) if name in sides)
        sides = {name: sides[name]}
    reference = None
    with recorded_in(checks, "reference"):
        reference = _reference_of(opened, session, sides)
    previous, helps = reference.previous if reference else opened.previous, _helps_of(opened, session)
    previous_helps = Helps(previous.beside(session), helps.args) if previous else None
    trials = {}
    for name, side in sides.items():
        is_compared = reference and reference.takes(side.case)
        judge = Judge(side, previous if is_compared or not reference else None)
        trials[name] = Trials(judge, previous_helps, reference if is_compared else None)
    calls = calls_of([sides[name].case for name in sorted(sides)], helps, previous_helps)
    for call in calls:
        call.base = sides[call.case.name].base.runs[len(call.case.steps) - 1]
    root = []
    if is_target and calls[0].case.name != FIRST_CASE:  # options are of no use beside --help
        root, calls[0].commands = calls[0].commands[:1], []
    first, files = trials[calls[0].case.name], []
    has_default = is_target and not limits.only and calls[0].commands  # python or node would run its files
    if "none" not in limits.corpus and (limits.corpus or has_default):
        files = _corpus(first.variator, limits, checks)
        calls[0].takes_several = bool(files and first.variator.placement)
    handshakes = [] if limits.only else shake_hands(opened, first.side, helps, previous, checks)

    session.progress.log(f"explore: making up runs with seed {limits.seed}")
    started = time.monotonic()
    subcommands = [calls_of_subcommand(calls[0], root, [])] if root and session.runner.can_confine else []
    if not limits.only:
        subcommands += other_subcommands(calls, helps, limits.seconds or DEFAULT_SECONDS, checks, root)
    help_lines = {line.strip() for known in helps.known.values() for line in known.text.splitlines()}
    for one in trials.values():
        one.judge.help_lines = help_lines
    plan = Plan(session, calls, subcommands, files, limits)
    checks += what_was_read(plan, helps, limits, has_corpus=bool(files))

    options_first = 0
    if not limits.seconds:
        options_first = limits.budget or (0 if is_target else SUITES_OPTIONS)
        limits = limits._replace(seconds=None if limits.budget else DEFAULT_SECONDS)
    explorer = Explorer(session, trials, limits, partial(_write_suite, opened) if save else None)
    results = explorer.run(plan, options_first, started)
    checks += what_was_covered(plan, explorer, len(files), limits)
    if previous:
        runs = count(sum(one.judge.previous_runs for one in trials.values()), "run")
        checks.append(Check("against", "pass", f"{previous.name} was asked in {runs}"))
        if cases := [name for name, one in trials.items() if one.judge.is_without_previous]:
            message = f"judged without {previous.name}, which cannot run these cases: {some(cases)}"
            checks.append(Check("against", "warn", message))
    of_options = {job.name for job in explorer.made if job.kind != "variant"}
    if of_options and all(one.verdict == "skipped" for one in results if one.variant in of_options):
        hint = "--json gives the reason for each."
        checks.append(Check("explore", "warn" if is_target else "error", "no option was exercised", hint))
    return [*handshakes, *results]


def _reference_of(opened: Opened, session: Session, sides: dict[str, Side]) -> Pair | None:
    """Without --against, the suite's. Raises NoVerdict if it cannot run a case as it stands."""
    if session.options.against or session.suite.table.reference in (None, session.binary.platform.name):
        return None
    assert opened.pipeline
    pair = Pair(session, Previous(opened.pipeline, None, opened))
    for case in (side.base.runs[0].case for side in sides.values()):
        if pair.takes(case) and (failure := pair.theirs.attempt(case, keep=False).failure):
            raise NoVerdict(f"the reference fails the case {case.name}: {failure.message}", failure.hint)
    return pair


def _folder_for(session: Session) -> Path:
    """Where --save puts a target's suite."""
    return Path("smoke-" + re.sub(r"[^\w.]+", "-", session.suite.name).strip("-."))


def _write_suite(opened: Opened) -> None:
    """For a target's saved cases, unless an earlier call has written it."""
    if isinstance(opened, TargetRun) and not ((folder := _folder_for(opened.session)) / SUITE_FILE).exists():
        files = opened.draft.files()
        write_tree({name: Entry(files[name]) for name in files if not (folder / name).exists()}, folder)


def _helps_of(opened: Opened, session: Session) -> Helps:
    if isinstance(opened, SuiteRun) or "help" not in opened.cases:
        return Helps(session, session.suite.table.explore.help)
    helps = Helps(session, opened.cases["help"].steps[0].args)
    for words, attempt in sorted(opened.entry_points.helps.items()):
        if attempt.runs[-1].step.args == (*words, *helps.args):
            helps.add(words, attempt.seen)
            helps.judged.add(words)
    return helps


def _corpus(variator: Variator, limits: Limits, checks: list[Check]) -> list[corpora.CorpusFile]:
    """It takes the place of the files that the case shows the tool to read."""
    sources = variator.sources if len(variator.case.steps) == 1 else []
    sample = sorted({corpora.kind_of(path): path for path in reversed(sources) if path != STDIN}.values())
    if len(sample) > 1:
        read = [path for path in sample[: 4 * _MOST_KINDS] if variator.reads([path])]
        sample = read[:_MOST_KINDS] or sample
    kinds, progress = {corpora.kind_of(path): path for path in reversed(sample)}, variator.session.progress
    if limits.corpus:
        return corpora.in_order(corpora.named_corpus(limits.corpus, kinds, progress, checks), limits.seed)
    return corpora.in_order(corpora.default_corpus(kinds, progress, checks), limits.seed)
