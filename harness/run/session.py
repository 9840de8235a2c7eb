"""One binary in one environment, ready to run cases."""

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt, excuse, failed_setup, is_the_issue, issue_applies, judge
from harness.judge.outcome import Observation, StepRun, check_ending, check_setup
from harness.judge.registry import ALL_CHECKS
from harness.judge.version import check_version
from harness.progress import Progress
from harness.redaction import excerpt, without_credentials
from harness.release.inventory import Binary
from harness.release.sources.cache import in_full
from harness.result import CaseResult, Check, Evidence, Run, SourceFile, verdict_of
from harness.run import open_runner
from harness.run.host import HostRunner
from harness.run.launch import Invocation, Program
from harness.run.runner import Workspace
from harness.suite.case import Case, Confinement, Place, Step
from harness.suite.load import Suite
from harness.suite.model import HOST, Environment, KnownIssue, RunTable
from harness.suite.selection import Options
from harness.text import decoded, parse_size
from harness.tree import Tree
from harness.versions import fill_release

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Done = TypeVar("Done")
_ITEMS_FOR_A_FORK = 16
STREAM_BYTES = 8_000
SOURCE_BYTES = 12_000
SOURCE_FILES = 6
FINDINGS_READ = 200


class Session(ExitStack):
    """A context manager. Raises NoVerdict if this machine cannot run the binary there."""

    def __init__(
        self, suite: Suite, options: Options, binary: Binary, environment: Environment, progress: Progress
    ) -> None:
        super().__init__()
        self.suite = suite
        self.options = options
        if not binary.installer:
            binary = structs.replace(binary, artifact=in_full(binary.artifact))
        self.binary = binary
        self.environment = environment
        self.progress = progress
        self.companions: list[Session] = []  # others that `each` keeps busy, and must stop with this one
        self._said: dict[str, object] = {}
        defaults = suite.table.run
        self.variables = variables_of(defaults)
        self.confinement = Confinement(network=defaults.network)  # of any run that nobody wrote
        self._command = self._filled(suite.command_of(binary.platform))
        self._max_output = parse_size(defaults.max_output)
        root, path = binary.artifact.root.absolute(), binary.artifact.binary.absolute()
        program = Program(
            root=root, binary=path, sha256=binary.artifact.binary_sha256, is_graalvm=bool(binary.is_graalvm)
        )
        with ExitStack() as stack:
            if binary.installer:
                from harness.run.installation import installed

                program = stack.enter_context(installed(binary.installer, environment, progress))
            target = binary.platform.target
            self.runner = stack.enter_context(open_runner(program, target, environment, progress))
            self.push(stack.pop_all())

    def takes(self, case: Case) -> bool:
        return case.applies_to(self.binary.platform.name, self.environment.name, self.binary.tag)

    def attempt(
        self,
        case: Case,
        only: Collection[str] = ALL_CHECKS,
        *,
        keep: bool = True,
        past: KnownIssue | None = None,
    ) -> Attempt:
        """Run the case once and judge it. The steps go on `past` a known issue.

        `keep=False` overrides --keep-temp, for a run that is not shown.
        """

        def is_known(check: Check) -> bool:
            return past is not None and is_the_issue(past, check)

        files, keep_temp = case.files(), keep and self.options.keep_temp
        with ExitStack() as cleanup:
            opened = self.runner.open(files, case.surroundings.parent_folder, keep_temp)
            workspace = cleanup.enter_context(opened)
            if case.has_background:
                from harness.run.server import free_port

                workspace.layout.port = cleanup.enter_context(free_port())
            for command in case.table.setup:
                seen = structs.replace(workspace.run(self._setup(case, command)), before=files)
                if failure := check_setup(seen):
                    attempt = failed_setup(case, seen, failure, only)
                    break
            else:
                run = self._run_beside_servers if case.has_background else self._run_steps
                steps = run(case, workspace)
                attempt = judge(case, steps, self.binary.is_graalvm, self.binary.tag, only, is_known=is_known)
        if attempt.failure:
            require_space(attempt)
        return attempt._replace(kept=workspace.kept)

    def _setup(self, case: Case, command: Sequence[str]) -> Invocation:
        first, confinement = self._invocation(case, case.steps[0]), case.confinement
        if confinement and "{binary}" not in " ".join(command):  # it may fetch what the case needs
            confinement = structs.replace(confinement, network=True)
        return Invocation(
            command=self._filled(command),
            env=first.env,
            timeout=first.timeout,
            max_output=first.max_output,
            confinement=confinement,
        )

    def _run_steps(self, case: Case, workspace: Workspace) -> Iterator[Observation]:
        before = workspace.snapshot()
        for step in case.steps:
            seen = self._run_step(case, step, workspace, before or {})
            after = workspace.snapshot()
            if before is None or after is None:
                seen = structs.replace(seen, flooded=seen.flooded or "the copy")
            yield structs.replace(seen, before=before or {}, after=after or {}, modes=workspace.modes)
            before = after

    def _run_step(self, case: Case, step: Step, workspace: Workspace, files: Tree) -> Observation:
        if step.table.protocol:
            from harness.run.protocol import converse

            return converse(workspace, self._invocation(case, step), step, files)
        return workspace.run(self._invocation(case, step))

    def _run_beside_servers(self, case: Case, workspace: Workspace) -> list[Observation]:
        """What a server did is known only at the end, so the steps go on until one of them ends badly."""
        from harness.run.server import Background, request

        found: list[Observation] = []
        files: Tree = {}
        with Background(workspace) as background:
            for step in case.steps:
                if not step.table.http or (step.report and step.report.path):
                    files = workspace.snapshot() or files  # which a server may change under the reader
                if step.table.background:
                    seen = background.start(step, self._invocation(case, step))
                elif step.table.http:
                    seen = request(workspace, background, step, self._invocation(case, step))
                else:
                    seen = background.beside(partial(self._run_step, case, step, workspace, files))
                found.append(structs.replace(seen, before=files, after=files))
                if check_ending(seen) or background.has_lost_one:
                    break
            found = background.stop(case.steps, found)
        after = workspace.snapshot()
        flooded = found[-1].flooded or ("the copy" if after is None else None)
        found[-1] = structs.replace(found[-1], after=after or {}, modes=workspace.modes, flooded=flooded)
        return found

    def _invocation(self, case: Case, step: Step) -> Invocation:
        command = step.table.http.split(" ", 1) if step.table.http else step.table.command
        return Invocation(
            command=(self._filled(command or ()) or self._command) + self._filled(step.args),
            stdin=step.table.stdin,
            env={**self.variables, **step.env, **dict.fromkeys(case.surroundings.unset_env)},
            timeout=step.timeout,
            max_output=self._max_output,
            # A step that writes no report must not be judged by an earlier one's.
            report_name=f"report-{step.number}.json" if step.number else "report.json",
            slow_reader=case.surroundings.slow_reader,
            # The earlier steps prepare the last, and may need their output to be read.
            closed_stdout=case.surroundings.closed_stdout and step is case.steps[-1],
            page_size=case.surroundings.page_size,
            confinement=case.confinement,
            slowdown=case.slowdown,
            is_alone=len(case.steps) == 1 and not case.table.setup,
        )

    def known_issue(self, case: Case, variant: str | None = None) -> KnownIssue | None:
        issue, binary = case.table.known_issue, self.binary
        if issue and issue_applies(issue, binary.platform.name, self.environment.name, binary.tag, variant):
            return issue
        return None

    def excused(self, case: Case, attempt: Attempt, variant: str | None = None) -> Attempt:
        issue = self.known_issue(case, variant)
        return excuse(issue, attempt) if issue else attempt

    def run_case(self, case: Case) -> tuple[CaseResult, Attempt]:
        """Run it as often as asked. The attempt returned is the first that failed, or else the last."""
        runs = []
        shown = None
        for _ in range(self.options.runs):
            attempt = self.excused(case, self.attempt(case, past=self.known_issue(case)))
            runs.append(_run_of(attempt))
            if shown is None or not shown.failure:
                shown = attempt
        assert shown
        result = structs.replace(self.result_of(case, shown), runs=tuple(runs))
        if shown.verdict == "fail" and any(run.passed for run in runs):
            result = as_flaky(result)
        return result, shown

    def result_of(self, case: Case, attempt: Attempt, variant: str | None = None) -> CaseResult:
        result = self.result_without_run(case, attempt.checks, variant)
        evidence = None if result.verdict in ("pass", "skipped") else self._evidence(attempt)
        return structs.replace(result, runs=(_run_of(attempt),), kept=attempt.kept, evidence=evidence)

    def _evidence(self, attempt: Attempt) -> Evidence:
        evidence = failure_context(attempt.runs[-1])
        if self.binary.installer or self.environment.image:
            return evidence
        # The copy that ran is gone by the time that somebody wants to repeat the command.
        copy, cached = attempt.seen.release, str(self.binary.artifact.root)
        return structs.replace(evidence, command=[word.replace(copy, cached) for word in evidence.command])

    def result_without_run(
        self, case: Case, checks: Sequence[Check], variant: str | None = None
    ) -> CaseResult:
        verdict = verdict_of(checks)
        flags = ["--variants"] if variant else []
        return CaseResult(
            case=case.name,
            platform=self.binary.platform.name,
            env=self.environment.name,
            variant=variant,
            emulated=self.runner.emulated,
            verdict=verdict,
            checks=tuple(checks),
            description=case.table.description,
            case_sha256=self.suite.case_sha256.get(case.name, ""),
            allow_flaky=case.table.allow_flaky,
            rerun="" if verdict in ("pass", "skipped") else self.rerun("run", case, *flags, "--keep-temp"),
        )

    def rerun(self, command: str, case: Case, *more: str) -> str:
        """The command line that repeats this case alone."""
        options, suite, tag = self.options, self.suite, self.binary.tag
        path = suite.folder if suite.path.name == "smoke.toml" else suite.path
        words = ["native-smoke", command, *(options.target or [str(path)])]
        flags = {
            "--case": case.name,
            "--platform": options.platform,
            "--env": self.environment.name != HOST and self.environment.name,
            "--release": (options.target or tag != suite.table.release.tag) and tag,
            "--from": options.source and self.binary.source,
            "--against": options.against and without_credentials(options.against),
            "--runs": options.runs > 1 and str(options.runs),
        }
        for flag, value in flags.items():
            if value:
                words += [flag, value]
        return command_line([*words, *more, *(("--", *options.args) if options.args else ())])

    def ask(self, args: Sequence[str], confinement: Confinement | None = None) -> Observation:
        """Run the binary in an empty folder, as for its version or its help."""
        invocation = Invocation(
            command=self._command + self._filled(args),
            env=self.variables,
            timeout=self.suite.table.run.timeout,
            max_output=self._max_output,
            confinement=confinement,
            is_alone=True,
        )
        with self.runner.open({}) as workspace:
            return workspace.run(invocation)

    def say_once(self, message: str) -> None:
        if self._said.setdefault(message, first := object()) is first:  # one step, as threads share it
            self.progress.note(message)

    def check_version(self) -> Check:
        table = self.suite.table.version
        expected = expected_version(self.suite, self.binary.tag)
        if table is None or expected is None:
            return Check("version", "skipped", "the suite has no [version]")
        or_later = table.or_later and self.options.release is None
        return check_version(expected, table.exit_code, self.ask(table.args), or_later=or_later)

    def each(self, items: Sequence[Item], work: Callable[[Item], Done], *, apart: bool = False) -> list[Done]:
        """Work on the items in parallel, and give the results in their order.

        `apart` says that they share nothing, so that other processes may do the work.
        """
        label = f"{self.binary.platform.name} {self.environment.name}"
        with self.progress.task(label, len(items)) as advance:

            def step(item: Item) -> Done:
                done = work(item)
                advance(1)
                return done

            # A JVM ignores HOME. The first case runs alone, so that it can fill the real one without a race.
            first, rest = [step(item) for item in items[:1]], items[1:]
            if not rest:
                return first
            are_many = 1 < self.workers <= len(rest) // _ITEMS_FOR_A_FORK
            if sys.platform == "linux" and apart and are_many and threading.active_count() == 1:
                from harness.run.workers import in_processes

                if isinstance(self.runner, HostRunner):
                    return first + in_processes(rest, work, self.workers, self.runner)
            with self.pool() as pool:
                return first + list(pool.map(step, rest))

    @property
    def workers(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.options.jobs or cores

    @contextmanager
    def pool(self) -> Iterator["Executor"]:
        """Threads whose runs all end if the block is interrupted."""
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.workers) as pool:
            try:
                yield pool
            except BaseException:
                for session in (self, *self.companions):
                    session.runner.abort()
                pool.shutdown(cancel_futures=True)
                raise

    def _filled(self, words: Sequence[str]) -> tuple[str, ...]:
        return tuple(fill_release(word, self.binary.tag) if "{" in word else word for word in words)


def variables_of(defaults: RunTable) -> dict[str, str]:
    return defaults.env | {name: os.environ[name] for name in defaults.pass_env if name in os.environ}


def command_line(words: Sequence[str]) -> str:
    """As this system's shell takes it."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def require_space(attempt: Attempt) -> None:
    """What a tool gives on a full disk is neither its fault nor fit to be recorded."""
    for run in attempt.runs:
        if folder := run.seen.short_of_space:
            raise NoVerdict(
                f"the temp folder {folder} is full or nearly so, which may have cut the run's files short",
                "Free some space there, or set TMPDIR to another disk.",
            )


def expected_version(suite: Suite, tag: str | None) -> str | None:
    """What the version check looks for. Raises SuiteError if that needs a release and none is known."""
    try:
        return fill_release(suite.table.version.expect, tag) if suite.table.version else None
    except SuiteError as error:
        raise SuiteError(f"{suite.path}: version.expect: {error.message}", error.hint) from None


def as_flaky(case: CaseResult) -> CaseResult:
    message = f"it passed {sum(run.passed for run in case.runs)} of {len(case.runs)} runs"
    hint = "" if case.allow_flaky else "To tolerate that for now, set allow_flaky = true."
    others = [check for check in case.checks if check.verdict != "flaky"]
    return structs.replace(case, verdict="flaky", checks=(*others, Check("flaky", "flaky", message, hint)))


def _run_of(attempt: Attempt) -> Run:
    seconds = sum(run.seen.seconds for run in attempt.runs)
    peaks = [run.seen.peak_memory for run in attempt.runs if run.seen.peak_memory is not None]
    return Run(attempt.seen.exit_code, round(seconds, 5), max(peaks, default=None), not attempt.failure)


def failure_context(run: StepRun) -> Evidence:
    """Enough of a failed run to understand it without the machine, and no more."""
    seen = run.seen
    return Evidence(
        command=list(seen.command),
        stdout=_both_ends(seen.stdout),
        stderr=_both_ends(seen.stderr),
        report_file=None if seen.report_file is None else _both_ends(seen.report_file),
        sources=_sources(run),
    )


def _sources(run: StepRun) -> list[SourceFile]:
    """A few text files of the fixture: the expected ones, the cited ones, then any that is not hidden."""
    expected = [place for wanted in run.step.findings for place in wanted.at or ()]
    cited: list[Place] = []
    if run.report:
        for finding in run.report.findings[:FINDINGS_READ]:
            cited += run.report.places(finding)
    paths = sorted(place.path for place in expected) + sorted(place.path for place in cited)
    paths += [path for path in run.seen.before if "/." not in f"/{path}"]
    sources = []
    for path in dict.fromkeys(paths):
        entry = run.seen.before.get(path)
        if entry is None or entry.kind != "file" or b"\0" in entry.data[:1000]:
            continue
        text = excerpt(decoded(entry.data[: 2 * SOURCE_BYTES]), 0, SOURCE_BYTES)
        sources.append(SourceFile(path, text, _lines_in(path, cited), _lines_in(path, expected)))
        if len(sources) == SOURCE_FILES:
            break
    return sources


def _lines_in(path: str, places: list[Place]) -> list[int]:
    return sorted({line for name, line in places if name == path and line and 0 < line < 2**31})


def _both_ends(stream: bytes) -> str:
    if len(stream) <= STREAM_BYTES:
        return decoded(stream)
    half = STREAM_BYTES // 2
    start, end = decoded(stream[: 2 * STREAM_BYTES]), decoded(stream[-2 * STREAM_BYTES :])
    gap = f"\n[… {len(stream) - STREAM_BYTES:,} bytes left out …]\n"
    return excerpt(start, 0, half) + gap + excerpt(end, max(0, len(end) - half), len(end))
