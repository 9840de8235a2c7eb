"""`run --variants`: more runs from each case, judged by what must hold for any healthy tool."""

import os
import posixpath
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from harness.judge.attempt import Attempt, in_step
from harness.judge.outcome import StepRun, report_bytes
from harness.judge.parsing import PIPE_BUFFER
from harness.judge.registry import Holds, checks_that_hold
from harness.paths import split_lead
from harness.probes import derived, variant_checks
from harness.probes.confinement import Side, excuse_denial
from harness.probes.derived import Trial, breaks_snapshots, derive, has_crashed, runs_binary, with_step
from harness.probes.json_output import check_json
from harness.probes.same_result import SameResult
from harness.probes.verdicts import Judge, confirmed
from harness.record.recording import further_runs
from harness.result import CaseResult, Check
from harness.run.runner import Unsupported
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.variants import MALFORMED, VARIANTS, Input, Rewrite, Spot, Variant
from harness.text import format_size
from harness.tree import FOLDER, Entry, Tree

if TYPE_CHECKING:
    from harness.probes.previous import Previous

MAX_ADDED_FILES = 5_000
MAX_WINDOWS_ARGS = 500  # its command line holds 32,767 characters
MAX_ADDED_BYTES = 64 * 1024**2
MAX_ADDED_OUTPUT = 4 * 1024**2  # or as much again as the case prints, if that is more
STDIN = "\0stdin"  # stands for a case's input where it has no files
UNREAD = "nothing shows that the tool read the changed files"
NEXT_STEP = '{} keeps it as a case. If the tool need not cope, leave "{}" out of variants.'
_CLOSED_PIPE_HINT = "Likely cause: it expects no reader to stop early, as `| head` does. Many tools do."
_NO_TEXT = "it has no text files"
_NOT_IN_WINDOWS_NAMES = frozenset('<>:"\\|?*').union(map(chr, range(32)))

# Where a further file must be for the tool to read it:
#   in args  beside its original, and named after it in the command
#   beside   for a tool that looks in fixed folders
#   below    for one that looks for fixed names, as in copy_2/package.json
Placement = Literal["in args", "beside", "below"]


def run_variants(
    session: Session, case: Case, base: Attempt, *, save: bool = False, previous: "Previous | None" = None
) -> list[CaseResult]:
    if not case.variants:
        return []
    side = Side(session, case, base)
    if side.obstacle:
        return [session.result_without_run(case, [side.obstacle], "variants")]
    variator, judge = Variator(side, side.case, side.base), Judge(side, previous)
    results = []
    for name in case.variants:
        trial, is_known = variator.trial_of(name, judge), session.known_issue(case, name)
        if previous and not is_known:
            trial = confirmed(trial, partial(variator.trial_of, name, judge))
        next_step = NEXT_STEP.format("--save-variants", name) if trial.fails else ""
        if save and trial.fails and not is_known:
            next_step = derived.save_case(name, side.base, trial)
        results.append(derived.result_of(session, case, name, trial, next_step))
        del trial  # or its output would stay in memory beside the next one's
    return results


def _path_of_copy(path: str, label: str, placement: Placement = "beside") -> str:
    """lib/app.test.js to lib/app_2.test.js."""
    if placement == "below":
        return f"copy_{label}/{path}"
    folder, name = posixpath.split(path)
    stem, dot, extensions = name.partition(".")
    return posixpath.join(folder, f"{stem}_{label}{dot}{extensions}")


class Variator:
    """Derives and runs the variants of one case.

    `guide` shows where the tool points, if `base` does not. With `says_json`, each run's JSON is checked.
    """

    def __init__(
        self, side: Side, case: Case, base: Attempt, guide: Attempt | None = None, *, says_json: bool = False
    ) -> None:
        self.side, self.session, self.case, self.base = side, side.session, case, base
        self.guide, self.says_json = guide or base, says_json
        self.files = case.files()
        self.texts = _texts_in(self.files)
        if not self.texts and (stdin := case.steps[0].table.stdin):
            self.texts = {STDIN: Entry(stdin.encode())}
        self.cited = variant_checks.cited_files(self.guide)
        self._reruns = cache(partial(further_runs, self.session, case, base, ()))

    def trial_of(self, name: str, judge: Judge | None = None) -> Trial:
        """The first of the variant's runs to fail, or else the most telling."""
        variant = VARIANTS[name]
        variators = [self] if variant.input == "same" else [self, *self._later_steps]
        shown = None
        for trial in chain.from_iterable(variator._trials(variant) for variator in variators):
            if judge and trial.attempt.runs and not self.session.known_issue(self.case, name):
                trial = judge.of_variant(trial) or self._excused(trial, name, judge)
            if trial.fails:
                return trial
            shown = max(shown or trial, trial, key=_weight)
        assert shown
        return shown

    def _excused(self, trial: Trial, name: str, judge: Judge) -> Trial:
        """What the previous release gets wrong too is no news."""
        if (failure := trial.attempt.failure) and (theirs := judge.theirs):
            case = replace(self.case, confinement=theirs.case.confinement)
            variator = Variator(theirs, case, theirs.attempt(case, (), keep=False), says_json=self.says_json)
            if (old := variator.trial_of(name).attempt.failure) and old.title == failure.title:
                return trial._replace(attempt=trial.attempt.only_warning(f"It is also in {judge.name}."))
        return trial

    def with_inputs(self, original: str, contents: Sequence[bytes]) -> Case:
        """The first takes the place of that file. The others go where the tool reads copies of it."""
        assert self.placement
        case, added = self._adding(self.placement, [original], _numbers(len(contents)))
        return _with_contents(case, dict(zip([original, *added], contents, strict=False)))

    @property
    def placement(self) -> Placement | None:
        placement, trial = self._discovery
        return placement if trial.attempt.verdict == "pass" else None

    def _trials(self, variant: Variant) -> Iterator[Trial]:
        for value in variant.values:
            try:
                match variant.change:
                    case "copies":
                        yield self._copies(value) if value else self._fill_the_pipe()
                    case "name":
                        yield self._named(value, variant.input)
                    case "one more file":
                        yield from self._one_more_file(value)
                    case "rewrite":
                        yield self._rewritten(value, variant.input)
                    case "variables":
                        yield self._with_variables(value)
                    case "closed pipe":
                        yield from self._closed_pipes()
                    case "page size":
                        yield self._with_page_size(value)
            except Unsupported as reason:
                yield Trial(idle=reason.message)

    # What to change

    @cached_property
    def sources(self) -> list[str]:
        """The files that the tool cites, or else names, or else is given, or else all."""
        return (
            [path for path in self.texts if path in self.cited]
            or variant_checks.files_in_output(self.guide, self.texts)
            or self._in_args(self.texts)
            or list(self.texts)
        )

    @cached_property
    def _spots(self) -> dict[str, list[Spot]]:
        return variant_checks.find_spots(self.guide, {path: self.texts[path] for path in self.sources})

    def _in_args(self, paths: Iterable[str]) -> list[str]:
        named = {_split_path(word)[1] for step in self.case.steps for word in step.args}
        return [path for path in paths if path in named]

    def _to_copy(self, times: int) -> list[str]:
        """As many of the sources as can be added so often, within the limits."""
        output = _output_size(self.base)
        citations = sum(self.cited[path] or 1 for path in self.sources)
        room_for_output, room_for_bytes = max(MAX_ADDED_OUTPUT, output), MAX_ADDED_BYTES
        chosen = []
        for path in self.sources:
            printed = times * output * (self.cited[path] or 1) // citations
            size = times * len(self.texts[path].data)
            if printed <= room_for_output and size <= room_for_bytes and path != STDIN:
                chosen.append(path)
                room_for_output, room_for_bytes = room_for_output - printed, room_for_bytes - size
        return chosen[: MAX_ADDED_FILES // times]

    @cached_property
    def _discovery(self) -> tuple[Placement | None, Trial]:
        """How the tool comes to read a copy, if at all; and the run with one copy."""
        originals = self._to_copy(1)
        if not originals:
            return None, Trial(idle=_NO_TEXT)
        placements: list[Placement] = ["in args", "beside", "below"]
        for placement in placements if self._in_args(originals) else placements[1:]:
            case, added = self._adding(placement, originals, ["2"])
            trial = self._run(case, added, "duplicated", prove=True)
            if placement == "in args" and variant_checks.takes_one_file(self.base, trial.attempt):
                continue
            if trial.fails or not trial.idle:
                return placement, trial
        return None, Trial(idle=UNREAD)

    def _adding(
        self, placement: Placement, originals: Sequence[str], labels: Sequence[str], data: bytes | None = None
    ) -> tuple[Case, list[str]]:
        """The case with a file more for each original and label, and their paths."""
        files = dict(self.files)
        added: list[str] = []
        with_copies = {}
        for original in originals:
            entry = self.files[original] if data is None else Entry(data)
            paths = [_path_of_copy(original, label, placement) for label in labels]
            copies = [path for path in paths if path not in self.files]
            added += copies
            with_copies[original] = [original, *copies]
            for path in copies:
                files[path] = entry
                while path := posixpath.dirname(path):
                    files.setdefault(path, FOLDER)
        case = derive(self.case, files=files)
        if placement == "in args":
            case = _with_paths_in_args(case, with_copies)
        return case, added

    # One method for each kind of variant

    def _copies(self, total: int) -> Trial:
        placement, first = self._discovery
        if total == 2 or placement is None:
            return first
        originals = self._to_copy(total - 1)
        if not originals:
            return Trial(idle=f"the case prints {format_size(_output_size(self.base))} already")
        case, added = self._adding(placement, originals, _numbers(total))
        return self._run(case, added, "duplicated")

    def _fill_the_pipe(self) -> Trial:
        """Each round has as many copies as would fill the pipe twice, going by the last."""
        timeout = 4 * max(step.timeout for step in self.case.steps)

        def read_slowly(case: Case, added: Sequence[str], kind: Input) -> Trial:
            return self._run(derive(case, slow_reader=True).with_steps(timeout=timeout), added, kind)

        if _output_size(self.base) > PIPE_BUFFER:
            return read_slowly(self.case, (), "same")
        placement, trial = self._discovery
        if placement is None:
            return trial
        originals = self._to_copy(1)
        weight = sum(len(self.files[path].data) for path in originals) or 1
        is_limited = placement == "in args" and self.base.seen.windows
        most_files = MAX_WINDOWS_ARGS if is_limited else MAX_ADDED_FILES
        most = min(most_files // len(originals), MAX_ADDED_BYTES // weight)
        total, size, wanted = 2, _output_size(trial.attempt), 12
        while total < most:
            last_total, last_size, total = total, size, min(wanted, most)
            trial = read_slowly(*self._adding(placement, originals, _numbers(total)), "duplicated")
            size = _output_size(trial.attempt)
            if size > PIPE_BUFFER or trial.fails:
                return trial
            if size - last_size < total - last_total:  # less than a byte a copy
                break
            wanted = total * 2 * PIPE_BUFFER // size
        return Trial(idle="the report does not grow past 64 KiB")

    def _named(self, label: str, kind: Input) -> Trial:
        """A valid name is also given to the folder that holds the copy."""
        if (os.name == "nt" or self.base.seen.windows) and _NOT_IN_WINDOWS_NAMES.intersection(label):
            return Trial(idle="Windows allows no such name")
        if placement := self.placement:
            case, added = self._adding(placement, self._to_copy(1), [label])
            if kind != "valid":
                return self._run(case, added, kind, prove=True)
            trial = self._run(derive(case, parent_folder=label), added, kind, prove=True)
            if trial.idle and self.cited:
                message = f"it reads a copy with an ASCII name, but passed over {added[0]}"
                trial = trial._replace(attempt=trial.attempt.plus(Check("variant", "warn", message)))
            return trial._replace(idle="")
        if kind != "valid":
            return self._renamed(label)
        trial = self._run(derive(self.case, parent_folder=label))
        return trial if self.files or self.base.seen.after else trial._replace(idle="it has no files")

    def _renamed(self, label: str) -> Trial:
        """For a tool that reads no copy."""
        if not self.texts or STDIN in self.texts:
            return Trial(idle=_NO_TEXT)
        names = {path: _path_of_copy(path, label) for path in self.sources}
        files = {names.get(path, path): entry for path, entry in self.files.items()}
        case = _with_paths_in_args(self.case, {old: [new] for old, new in names.items()})
        trial = self._run(derive(case, files=files), list(names.values()), "malformed")
        # A tool that finds its files by a fixed name or a pattern may now have been run on nothing.
        beginnings = [name.partition(label)[0] + label[0] for name in names.values()]
        has_met_them = self._in_args(names) or variant_checks.names_any(trial.attempt.seen, beginnings)
        if not has_met_them and not has_crashed(trial.attempt.runs[-1]):
            return Trial(idle=UNREAD)
        codes = [run.seen.exit_code for run in trial.attempt.runs]
        is_alike = codes == [run.seen.exit_code for run in self.base.runs[: len(codes)]]
        if is_alike and self._in_args(names) and self.reads(names):
            return trial
        return trial._replace(idle=UNREAD)

    def _one_more_file(self, content: bytes) -> Iterator[Trial]:
        """An unchanged report cannot show that the file was read, but a copy under the same name did."""
        placement, _ = self._discovery
        one_of_each_type = {posixpath.splitext(path)[1]: path for path in self.sources if path != STDIN}
        if originals := list(one_of_each_type.values()):
            case, added = self._adding(placement or "beside", originals, ["2"], content)
            yield self._run(case, added, "mixed")._replace(idle="" if placement else UNREAD)
        if not placement:
            yield self._rewritten(lambda data, spots: content, "malformed")

    def _rewritten(self, rewrite: Rewrite, kind: Input) -> Trial:
        # A tool that stops at a malformed settings file would never come to its sources.
        paths = list(self.texts) if kind == "valid" else self.sources
        changed = {}
        for path in paths:
            data = rewrite(self.texts[path].data, self._spots.get(path, ()))
            if data != self.texts[path].data:
                changed[path] = data
        if not changed:
            return Trial(idle="it changes no file" if paths else _NO_TEXT)
        trial = self._run(_with_contents(self.case, changed), list(changed), kind)
        return trial if trial.fails or self.reads(changed) else trial._replace(idle=UNREAD)

    def _with_variables(self, values: Mapping[str, str | None]) -> Trial:
        given = {name: value for name, value in values.items() if value is not None}
        if given and self.base.seen.windows:
            return Trial(idle="Windows does not take this from a variable")
        if "HOME" in values and not self.session.runner.can_confine:
            return Trial(idle="it would fall back on your real home folder, which this system cannot protect")
        unset = [name for name in (*self.case.surroundings.unset_env, *values) if name not in given]
        steps = tuple(replace(step, env=step.env | given) for step in self.case.steps)
        case = derive(replace(self.case, steps=steps), unset_env=unset)
        trial = self._run(case, variables=list(values))
        in_container = bool(self.session.environment.image)
        if in_container and "HOME" in values:
            return trial._replace(idle="a container always sets HOME")
        locale = given.get("LC_ALL", "C")
        if locale != "C" and (in_container or not _is_installed(locale)):
            return trial._replace(idle=f"the locale {locale} may not be installed there")
        return trial

    def _closed_pipes(self) -> Iterator[Trial]:
        """Each step that prints is run alone, since it may rightly die at once."""
        yield Trial(idle="it prints nothing on stdout")
        for index, run in enumerate(self.base.runs):
            if not (run.seen.stdout and runs_binary(run.step)):
                continue
            alone = replace(self._from_step(index), steps=(run.step,))
            case = derive(alone.with_steps(report=None), closed_stdout=True)
            attempt = self.session.attempt(case, ["crash"])
            if attempt.failure and attempt.seen.signal == "SIGPIPE":
                attempt = attempt._replace(checks=(Check("crash", "pass", "it ended quietly, by SIGPIPE"),))
            yield Trial(attempt.only_warning(_CLOSED_PIPE_HINT))

    def _with_page_size(self, size: int) -> Trial:
        trial = self._run(derive(self.case, page_size=size))
        if (stack := derived.stack_in(trial.attempt.seen)) and stack.page_size:
            return trial
        hint = f"This may be the emulator's fault. Try a machine with pages of {size // 1024} KiB."
        return trial._replace(attempt=trial.attempt.only_warning(hint))

    # Steps

    def _from_step(self, index: int) -> Case:
        """The rest of the case, on the files that the earlier steps left."""
        if index == 0:
            return self.case
        case, files = self.case, self.base.runs[index].seen.before
        return replace(case, table=replace(case.table, setup=[]), steps=case.steps[index:], fixture=files)

    @cached_property
    def _later_steps(self) -> list["Variator"]:
        """For each step that is given files which an earlier step wrote, and needs no more than those."""
        variators = []
        known = set(self.texts)
        for index, run in enumerate(self.base.runs):
            written = _texts_in(run.seen.before).keys() - known
            if index and written and runs_binary(run.step):
                known |= written
                case = self._from_step(index)
                base = self.session.attempt(case, checks_that_hold(Holds.FOR_ITS_FILES), keep=False)
                if not base.failure:
                    variators.append(Variator(self.side, case, base, says_json=self.says_json))
        return variators

    # Running

    def _run(
        self,
        case: Case,
        changed: Sequence[str] = (),
        kind: Input = "same",
        *,
        prove: bool = False,
        variables: Sequence[str] = (),
    ) -> Trial:
        """With `prove`, it is idle unless something shows that the tool read the changed files."""
        holds = Holds.FOR_ITS_FILES
        if kind != "same":
            case, holds = _up_to_last_own_step(derive(case, kind)), Holds.FOR_ANY_INPUT
        attempt = self.side.attempt(case, checks_that_hold(holds))
        if self.says_json and (check := check_json(attempt.runs[-1])):
            attempt = attempt.plus(in_step(check, attempt.runs[-1].step.number))
        attempt = variant_checks.held_to(self.base, attempt, set(changed), kind)
        # Snapshots that hold all of the output have said already what may vary.
        has_snapshots = all(run.step.snapshots and "output" not in run.step.skip for run in attempt.runs)
        if kind == "same" and not attempt.failure and (not has_snapshots or breaks_snapshots(attempt)):
            attempt = attempt.plus(SameResult(self.base, variables).check(attempt, self._reruns))
        attempt = excuse_denial(self.base, attempt)
        is_read = not prove or self._shows_reading(attempt, changed)
        if attempt.verdict == "pass":  # a parsed report takes several times the memory of its text
            runs = [run._replace(reading=run.reading._replace(report=None)) for run in attempt.runs]
            attempt = attempt._replace(runs=tuple(runs))
        is_read = is_read or not variant_checks.ends_alike(attempt.runs, self._control(case, changed))
        return Trial(attempt, "" if is_read else UNREAD, kind)

    def _shows_reading(self, attempt: Attempt, added: Sequence[str]) -> bool:
        if any(_tally(run) != _tally(own) for run, own in zip(attempt.runs, self.base.runs, strict=False)):
            return True
        return not variant_checks.cited_files(attempt).keys().isdisjoint(added)

    def reads(self, paths: Collection[str]) -> bool:
        """Whether the case's own run read any of these."""
        if not variant_checks.cited_files(self.base).keys().isdisjoint(paths):
            return True
        case = _up_to_last_own_step(self.case)
        return not variant_checks.ends_alike(self.base.runs[: len(case.steps)], self._control(case, paths))

    def _control(self, case: Case, paths: Iterable[str]) -> Sequence[StepRun]:
        """A log such as "skipping a_2.py" names a file too. Only what depends on its content is proof."""
        control = _with_contents(case, dict.fromkeys(paths, MALFORMED)).with_steps(report=None)
        return self.session.attempt(control, (), keep=False).runs


def _tally(run: StepRun) -> tuple[int | None, int]:
    return run.seen.exit_code, len(run.report.findings) if run.report else 0


def _texts_in(files: Tree) -> dict[str, Entry]:
    texts = {}
    for path, entry in files.items():
        if entry.kind == "file" and b"\0" not in entry.data and ".git" not in path.split("/"):
            texts[path] = entry
    return texts


def _with_contents(case: Case, contents: Mapping[str, bytes]) -> Case:
    if STDIN in contents:
        stdin = contents[STDIN].decode(errors="surrogateescape")
        return with_step(case, 0, table=replace(case.steps[0].table, stdin=stdin))
    files = dict(case.files())
    for path, data in contents.items():
        files[path] = files[path]._replace(data=data)
    return derive(case, files=files)


def _split_path(word: str) -> tuple[str, str]:
    """An argument as what stands before a path in the copy, and that path."""
    path = split_lead(word)[1].removeprefix("{repo}/").removeprefix("./")
    return word.removesuffix(path), path


def _with_paths_in_args(case: Case, replacements: Mapping[str, Sequence[str]]) -> Case:
    steps = []
    for step in case.steps:
        args = []
        for word in step.args:
            prefix, path = _split_path(word)
            args += [prefix + new for new in replacements.get(path, [path])]
        steps.append(replace(step, args=tuple(args)))
    return replace(case, steps=tuple(steps))


def _up_to_last_own_step(case: Case) -> Case:
    steps = case.steps
    while len(steps) > 1 and not runs_binary(steps[-1]):
        steps = steps[:-1]
    return replace(case, steps=steps)


def _numbers(total: int) -> list[str]:
    return [str(number) for number in range(2, total + 1)]


def _output_size(attempt: Attempt) -> int:
    sizes = []
    for run in attempt.runs:
        output = report_bytes(run.step.report, run.seen) if run.step.report else run.seen.stdout
        sizes.append(len(output or b""))
    return max(sizes)


def _weight(trial: Trial) -> tuple[bool, bool, bool]:
    return trial.attempt.verdict == "warn", not trial.idle, bool(trial.attempt.runs)


@cache
def _is_installed(locale: str) -> bool:
    """A program that asks the C library for a missing locale silently gets C."""
    try:
        listed = subprocess.run(["locale", "-a"], capture_output=True, check=False).stdout
    except OSError:
        return False
    return locale.lower().replace("-", "").encode() in listed.lower().replace(b"-", b"").split()
