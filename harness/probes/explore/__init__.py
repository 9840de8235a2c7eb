"""`explore`: after all that `run` does, runs that nobody wrote, judged beside the previous release."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt
from harness.judge.outcome import crash_in
from harness.judge.risky import risk_of
from harness.probes.confinement import strictest
from harness.probes.derived import Side, with_step
from harness.probes.explore import corpus as corpora
from harness.probes.explore.commands import CommandHelp, Helps
from harness.probes.explore.explorer import DEFAULT_SECONDS, Explorer
from harness.probes.explore.plan import Call, Job, Lesson, Limits, Plan, calls_of_subcommand
from harness.probes.explore.summary import what_was_covered, what_was_read
from harness.probes.explore.trials import Trials
from harness.probes.parity import Pair
from harness.probes.previous import Previous
from harness.probes.regressions import SuiteRun
from harness.probes.target_run import TargetRun
from harness.probes.variants import STDIN
from harness.probes.verdicts import Judge
from harness.progress import Progress
from harness.record.draft import FIRST_CASE, SUITE_FILE, FirstCall
from harness.record.inputs import take_inputs
from harness.result import CaseResult, Check, Result, Verdict, recorded_in
from harness.run.session import Session
from harness.suite.case import Case, default_case
from harness.suite.load import Suite
from harness.suite.selection import ALL, Options
from harness.text import count, some
from harness.tree import Entry, write_tree

SUITES_OPTIONS = 500  # runs of an option alone, which a suite gets however long they take
MAX_SUBCOMMANDS = 500
_DEEPEST = 3  # subcommands within each other
_MOST_KINDS = 5  # of files in a sample

Opened = SuiteRun | TargetRun


def explore(
    subject: Suite | FirstCall, options: Options, limits: Limits, progress: Progress, *, save: bool = False
) -> Result:
    sides: dict[str, Side] = {}

    def keep(session: Session, case: Case, attempt: Attempt) -> list[CaseResult]:
        if isinstance(subject, FirstCall):
            case = replace(case, folder=_folder_for(session) / case.name)
        side = Side(session, case, attempt)
        if side.obstacle:
            return [session.result_without_run(case, [side.obstacle], "options")]
        sides[case.name] = side
        return []

    limits = _with_defaults(subject, limits)
    with _open(subject, options, progress) as opened:
        result = opened.run(keep)
        if not sides:
            is_said = result.exit_code or any(check.verdict == "error" for check in result.checks)
            return result if is_said else result.plus(Check("explore", "error", "no case could be confined"))
        if isinstance(opened, TargetRun):  # its version and its help stand in where it was given no work
            name = next(name for name in (FIRST_CASE, "help", *sorted(sides)) if name in sides)
            sides = {name: sides[name]}
        checks: list[Check] = []
        with recorded_in(checks, "explore"):
            try:
                made = _explore(opened, sides, limits, checks, save)
            except SuiteError as error:  # which must not take the place of a defect that was found
                raise NoVerdict(error.message, error.hint) if result.verdict == "fail" else error from None
            order = {case.case: number for number, case in enumerate(result.cases)}
            result = result.changed(
                cases=tuple(sorted([*result.cases, *made], key=lambda one: order[one.case]))
            )
        return result.plus(*checks)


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
                inputs = take_inputs(
                    subject.repo, subject.args, subject.stdin, session.binary.artifact.binary
                )
                case = default_case(session.suite.table, None, FIRST_CASE, inputs.files)
                cases = [case.with_steps(args=tuple(inputs.args))]
            cases = [replace(case, confinement=strictest(session, case)) for case in cases]
            helps = _helps_of(opened, session)
            calls = _calls_of(cases, helps)
            subcommands = _subcommands(session, calls, helps, limits, checks)
            plan = Plan(session, calls, subcommands, [], limits)
            for job in plan.jobs(len(plan.options)):
                if len(jobs) == limits.budget:
                    break
                lesson: Future[Lesson] = Future()
                lesson.set_result(Lesson([job.choices]))
                plan.started(job, lesson)
                jobs.append(job)
            checks += what_was_read(
                plan, helps, limits, has_corpus=bool(limits.corpus), is_target=idle is not subject
            )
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
    session = next(iter(sides.values())).session
    previous, reference = opened.previous, None
    if not session.options.against and session.suite.table.reference not in (
        None,
        session.binary.platform.name,
    ):
        with recorded_in(checks, "reference"):
            previous = _open_reference(opened, sides)
            reference = Pair(session, previous.beside(session))
    helps = _helps_of(opened, session)
    previous_helps = Helps(previous.beside(session), helps.args) if previous else None
    trials = {}
    for name, side in sides.items():
        is_compared = reference and reference.takes(side.case)
        judge = Judge(side, previous if is_compared or not reference else None)
        trials[name] = Trials(judge, previous_helps, reference if is_compared else None)
    calls = _calls_of([sides[name].case for name in sorted(sides)], helps, previous_helps)
    for call in calls:
        runs = sides[call.case.name].base.runs
        call.base = runs[len(call.case.steps) - 1]
    if isinstance(opened, TargetRun) and calls[0].case.name != FIRST_CASE and calls[0].commands:
        root, calls[0].commands = calls[0].commands[:1], []
        bare = [calls_of_subcommand(calls[0], root, [])] if session.runner.can_confine else []
    else:
        root, bare = [], []
    files = _corpus(opened, calls, trials, limits, checks)
    session.progress.log(f"explore: making up runs with seed {limits.seed}")
    started = time.monotonic()
    subcommands = _subcommands(session, calls, helps, limits, checks, root)
    for one in trials.values():
        one.judge.help_lines = {
            line.strip() for known in helps.known.values() for line in known.text.splitlines()
        }
    plan = Plan(session, calls, bare + subcommands, files, limits)
    checks += what_was_read(
        plan, helps, limits, has_corpus=bool(files), is_target=isinstance(opened, TargetRun)
    )

    options_first = SUITES_OPTIONS if isinstance(opened, SuiteRun) and not limits.seconds else 0
    if not limits.seconds:
        options_first = limits.budget or options_first
        limits = limits._replace(seconds=None if limits.budget else DEFAULT_SECONDS)
    before_saving: Callable[[], None] = lambda: None  # noqa: E731
    if isinstance(opened, TargetRun):
        before_saving = partial(_write_suite, _folder_for(session), opened.draft.files())
    explorer = Explorer(session, trials, limits, before_saving if save else None)
    results = explorer.run(plan, options_first, started)
    checks += what_was_covered(plan, explorer, len(files), limits)
    if previous:
        runs_of_previous = sum(one.judge.previous_runs for one in trials.values())
        checks.append(
            Check("against", "pass", f"{previous.name} was asked in {count(runs_of_previous, 'run')}")
        )
    if previous and (alone := [name for name, one in trials.items() if one.judge.is_without_previous]):
        message = f"judged without {previous.name}, which cannot run these cases: {some(alone)}"
        checks.append(Check("against", "warn", message))
    of_options = {job.name for job in explorer.made if job.kind != "variant"}
    if of_options and all(one.verdict == "skipped" for one in results if one.variant in of_options):
        verdict: Verdict = "error" if isinstance(opened, SuiteRun) else "warn"
        checks.append(
            Check("explore", verdict, "no option was exercised", "--json gives the reason for each.")
        )
    return results


def _open_reference(opened: Opened, sides: dict[str, Side]) -> Previous:
    """Raises NoVerdict if it cannot run a case as it stands."""
    assert opened.pipeline
    reference = Previous(opened.pipeline, None, opened)
    for side in sides.values():
        pair, case = Pair(side.session, reference.beside(side.session)), side.base.runs[0].case
        if pair.takes(case) and (failure := pair.theirs.attempt(case, keep=False).failure):
            raise NoVerdict(f"the reference fails the case {case.name}: {failure.message}", failure.hint)
    return reference


def _folder_for(session: Session) -> Path:
    """Where --save puts a target's suite."""
    return Path("smoke-" + re.sub(r"[^\w.]+", "-", session.suite.name).strip("-."))


def _write_suite(folder: Path, files: dict[str, bytes]) -> None:
    if not (folder / SUITE_FILE).exists():
        write_tree(
            {name: Entry(data) for name, data in files.items() if not (folder / name).exists()}, folder
        )


def _helps_of(opened: Opened, session: Session) -> Helps:
    if isinstance(opened, SuiteRun) or "help" not in opened.cases:
        return Helps(session, session.suite.table.explore.help)
    helps = Helps(session, opened.cases["help"].steps[0].args)
    for words, attempt in sorted(opened.entry_points.helps.items()):
        if attempt.runs[-1].step.args == (*words, *helps.args):
            helps.add(words, attempt.seen)
            helps.judged.add(words)
    return helps


def _calls_of(cases: Sequence[Case], helps: Helps, previous: Helps | None = None) -> list[Call]:
    """Each step that runs the tool. What only the previous release lists is tried too."""
    calls = []
    for case in sorted(cases, key=_how_little_it_does):
        for index, step in enumerate(case.steps):
            commands = [] if step.table.command else helps.commands_of(case, step)
            if previous:
                commands = [one.plus(previous.of(one.words, case.confinement)) for one in commands]
            if commands or step is case.steps[-1]:
                title = f"step {step.number}" if step.number else ""
                calls.append(Call(replace(case, steps=case.steps[: index + 1]), commands, title))
    return calls


def _how_little_it_does(case: Case) -> tuple[bool, bool, int]:
    """A case that succeeds, on the most input, takes an option furthest into the tool."""
    size = sum(len(entry.data) for entry in case.files().values())
    return (
        not size or any(step.table.exit_code and not step.findings for step in case.steps),
        len(case.steps) > 1,
        -size,
    )


def _subcommands(
    session: Session,
    calls: Sequence[Call],
    helps: Helps,
    limits: Limits,
    checks: list[Check],
    root: Sequence[CommandHelp] = (),
) -> list[list[Call]]:
    """The calls of each that no case uses. Reading their helps may take a third of the time."""
    parent = next((call for call in calls if call.commands or root), None)
    if parent is None or limits.only:
        return []
    level = [list(root or parent.commands[:1])]
    if not session.runner.can_confine:
        if names := level[0][0].subcommands:
            message = f"not started, since this system cannot confine them: {some(names, 20)}"
            checks.append(Check("subcommands", "skipped", message))
        return []
    files, used = parent.case.files(), {call.commands[-1].words for call in calls if call.commands}
    operands = [word for word in parent.args if word.removeprefix("{repo}").lstrip("./") in ("", *files)]
    deadline = time.monotonic() + (limits.seconds or DEFAULT_SECONDS) / 3
    found: list[list[Call]] = []
    passed_over: dict[str, list[str]] = {}

    def read(entry: tuple[list[CommandHelp], tuple[str, ...]]) -> list[CommandHelp]:
        above, words = entry
        if words not in helps.known and time.monotonic() > deadline:
            return [*above, CommandHelp(words, "", [], [], above[-1].seen, len(words))]
        return [*above, helps.of(words, parent.case.confinement)._replace(position=len(words))]

    for _ in range(_DEEPEST):
        wanted: list[tuple[list[CommandHelp], tuple[str, ...]]] = []
        for above in level:
            for name in above[-1].subcommands:
                words = (*above[-1].words, name)
                reason = risk_of(name) and f"it seems that it {risk_of(name)}"
                if any(fnmatchcase(" ".join(words), glob) for glob in session.suite.table.explore.skip):
                    reason = "the suite skips it"
                if len(found) + len(wanted) >= MAX_SUBCOMMANDS:
                    reason = f"there are more than {MAX_SUBCOMMANDS}"
                if reason:
                    passed_over.setdefault(reason, []).append(" ".join(words))
                else:
                    wanted.append((above, words))
        level = session.each(wanted, read)
        for commands in filter(lambda commands: commands[-1].words not in used, level):
            words, ways = commands[-1].words, calls_of_subcommand(parent, commands, operands)
            if words not in helps.judged and crash_in(commands[-1].seen):
                asking = with_step(ways[0].case, 0, args=(*words, *helps.args))
                ways.insert(0, Call(asking, commands, " ".join([*words, *helps.args]), is_made_up=True))
            found.append(ways)
    for reason, names in passed_over.items():
        checks.append(Check("subcommands", "skipped", f"passed over, since {reason}: {some(names, 40)}"))
    return found


def _corpus(
    opened: Opened, calls: Sequence[Call], trials: dict[str, Trials], limits: Limits, checks: list[Check]
) -> list[corpora.CorpusFile]:
    """It takes the place of the files that the first case shows the tool to read."""
    has_default = isinstance(opened, TargetRun) and not limits.only
    if "none" in limits.corpus or not (limits.corpus or has_default):
        return []
    variator, sample = trials[calls[0].case.name].variator, []
    if len(variator.case.steps) == 1:
        by_kind = {corpora.kind_of(path): path for path in reversed(variator.sources) if path != STDIN}
        sample = sorted(by_kind.values())
    if len(sample) > 1:
        sample = [path for path in sample[: 4 * _MOST_KINDS] if variator.reads([path])][
            :_MOST_KINDS
        ] or sample
    progress = variator.session.progress
    if limits.corpus:
        files, said = corpora.named_corpus(limits.corpus, sample, limits.seed, progress)
    else:
        files, said = corpora.default_corpus(sample, limits.seed, progress)
    checks += said
    calls[0].takes_several = bool(files and variator.placement)
    return files
