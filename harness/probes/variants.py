"""`run --variants`: more runs from each passing case, judged by what must hold for any healthy tool."""

import subprocess
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import structs

from harness.checks.judge import Attempt
from harness.checks.parsing import PIPE_BUFFER
from harness.checks.registry import Holds, checks_that_hold
from harness.checks.step_run import report_bytes
from harness.probes import fixture_changes as change
from harness.probes.variant_checks import all_places, check_nothing_lost, cites_any, mentions, outcome
from harness.result import CaseResult, Check
from harness.session import Session
from harness.suite.case import Case
from harness.tree import Tree

MANY = 12
MAX_ADDED_FILES = 5_000
MAX_ADDED_BYTES = 64 * 1024**2
TURKISH = "tr_TR.UTF-8"
UNREAD = "nothing shows that the tool read the changed files"


class Trial(NamedTuple):
    """A variant's run. `idle` says why it proves nothing, if so; it can fail all the same."""

    case: Case | None = None
    attempt: Attempt | None = None
    idle: str = ""


OnFailure = Callable[[Session, Case, str, Attempt, Case], str]


def run_variants(
    session: Session, case: Case, base: Attempt, save: OnFailure | None = None
) -> list[CaseResult]:
    """`save` is given each failing variant, and returns a sentence for its hint."""
    variants = Variants(session, case, base)
    results = []
    for name in case.variants:
        trial = RECIPES[name](variants)
        if trial.attempt is None or trial.case is None or (trial.idle and trial.attempt.verdict == "pass"):
            reason = Check("variant", "skipped", f"not exercised: {trial.idle}")
            results.append(session.result_without_run(case, [reason], name))
            continue
        result = session.result_of(case, session.excused(case, trial.attempt, name), name)
        if result.verdict == "fail" and trial.attempt.verdict == "fail":
            step = save(session, case, name, base, trial.case) if save else _next_step(name)
            checks = [
                structs.replace(check, hint=f"{check.hint}\n{step}".strip())
                if check.verdict == "fail"
                else check
                for check in result.checks
            ]
            result = structs.replace(result, checks=tuple(checks))
        results.append(result)
    return results


def _next_step(name: str) -> str:
    return f'--save-variants keeps it as a case. If the tool need not cope, leave "{name}" out of variants.'


class Variants:
    def __init__(self, session: Session, case: Case, base: Attempt) -> None:
        self.session, self.case, self.base = session, case, base
        self.files = case.files()
        cited = {place.path for place in all_places(base.report)}
        texts = [path for path, entry in self.files.items() if change.is_text(entry)]
        self.sources = [path for path in texts if path in cited] or texts

    def copies(self, total: int) -> Trial:
        naming, first = self._discovery
        if total == 2 or naming is None:
            return first
        return self._adding(change.copies(self.files, self.sources, naming, total))

    def large_report(self) -> Trial:
        """Each round guesses, from the last one's growth, how many copies would fill the pipe twice."""
        naming, trial = self._discovery
        if naming is None or trial.attempt is None:
            return trial
        weight = sum(len(self.files[path].data) for path in self.sources) or 1
        most = min(MAX_ADDED_FILES // len(self.sources), MAX_ADDED_BYTES // weight)
        timeout = 4 * max(step.timeout for step in self.case.steps)
        slow = self._surrounded(slow_reader=True).with_steps(timeout=timeout)
        total, size, wanted = 2, self._size(trial.attempt), MANY
        while total < most:
            step = min(wanted, most) - total
            total += step
            added = change.copies(self.files, self.sources, naming, total)
            trial = self._adding(added, slow)
            assert trial.attempt
            size, growth = self._size(trial.attempt), self._size(trial.attempt) - size
            if size > PIPE_BUFFER or trial.attempt.verdict == "fail":
                return trial
            if growth < step:  # less than a byte a copy
                break
            wanted = total + (2 * PIPE_BUFFER - size) * step // growth + 1
        return Trial(idle="the report does not grow past 64 KiB")

    def added_file(self, content: bytes) -> Trial:
        """An unchanged report cannot show that the file was read, but a copy under the same name did."""
        naming, first = self._discovery
        if not self.sources:
            return first
        trial = self._adding(change.lookalikes(self.sources, naming or change.beside, content))
        return trial._replace(idle="") if naming else trial

    def non_ascii_path(self) -> Trial:
        moved = self._surrounded(parent_folder=change.NON_ASCII)
        naming, first = self._discovery
        if naming is None or first.attempt is None or first.attempt.verdict != "pass":
            return self._run(moved)._replace(idle="" if self.files else "it has no files")
        added = {naming(path, change.NON_ASCII): self.files[path] for path in self.sources}
        trial = self._adding(added, moved)
        assert trial.attempt
        if trial.idle and all_places(self.base.report):
            message = f"it reads a copy with an ASCII name, but passed over {next(iter(added))}"
            trial = trial._replace(attempt=trial.attempt.plus(Check("variant", "warn", message)))
        return trial._replace(idle="")

    def crlf(self) -> Trial:
        changed = change.crlf_files(self.files)
        if not changed:
            return Trial(idle="no file has line ends to change")
        trial = self._run(structs.replace(self.case, fixture={**self.files, **changed}))
        read = cites_any(self.base, changed) or self._has_read(trial, changed)
        return trial if read else trial._replace(idle=UNREAD)

    def no_home(self) -> Trial:
        trial = self.with_env({"HOME": None, "USERPROFILE": None})
        return trial._replace(idle="a container always sets HOME" if self.session.environment.image else "")

    def locale(self, name: str) -> Trial:
        trial = self.with_posix_env({"LANG": name, "LC_ALL": name})
        if name == "C" or (not self.session.environment.image and _is_installed(name)):
            return trial
        return trial._replace(idle=f"the locale {name} may not be installed there")

    def with_posix_env(self, variables: Mapping[str, str]) -> Trial:
        return (
            Trial(idle="Windows does not take this from a variable")
            if self.base.seen.windows
            else self.with_env(variables)
        )

    def with_env(self, variables: Mapping[str, str | None]) -> Trial:
        given = {name: value for name, value in variables.items() if value is not None}
        unset = [*self.case.surroundings.unset_env, *variables]
        case = self._surrounded(unset_env=[name for name in unset if name not in given])
        steps = tuple(structs.replace(step, env=step.env | given) for step in case.steps)
        return self._run(structs.replace(case, steps=steps))

    def _surrounded(self, **changes: object) -> Case:
        return structs.replace(self.case, surroundings=structs.replace(self.case.surroundings, **changes))

    @cached_property
    def _discovery(self) -> tuple[change.Naming | None, Trial]:
        """Where a copy must be for the tool to read it, if anywhere; and the run with one copy."""
        trial = Trial(idle="it has no text files")
        for naming in (change.beside, change.below) if self.sources else ():
            trial = self._adding(change.copies(self.files, self.sources, naming, 2))
            if not trial.idle or (trial.attempt and trial.attempt.verdict == "fail"):
                return naming, trial
        return None, trial

    def _adding(self, added: Tree, case: Case | None = None) -> Trial:
        trial = self._run(structs.replace(case or self.case, fixture=change.with_files(self.files, added)))
        return trial if self._has_read(trial, added) else trial._replace(idle=UNREAD)

    def _has_read(self, trial: Trial, changed: Tree) -> bool:
        assert trial.attempt
        assert trial.case
        if cites_any(trial.attempt, changed) or outcome(trial.attempt) != outcome(self.base):
            return True
        if not (named := mentions(trial.attempt, changed)):
            return False
        # "skipping a_2.py" names a file too. Only what depends on the content proves that it was read.
        emptied = {path: entry._replace(data=b"") for path, entry in changed.items()}
        control = structs.replace(trial.case, fixture={**trial.case.files(), **emptied})
        return mentions(self.session.attempt(control, (), keep=False), changed) != named

    def _run(self, case: Case) -> Trial:
        same_files = case.fixture is self.case.fixture
        holds = Holds.FOR_ITS_FILES if same_files else Holds.FOR_ANY_INPUT
        attempt = self.session.attempt(case, checks_that_hold(holds))
        if self.base.report and attempt.report and "findings" not in case.steps[-1].skip:
            attempt = attempt.plus(
                check_nothing_lost(case, self.base.report, attempt.report, same_files=same_files)
            )
        return Trial(case, attempt)

    def _size(self, attempt: Attempt) -> int:
        spec = self.case.steps[-1].report
        return len((report_bytes(spec, attempt.seen) if spec else attempt.seen.stdout) or b"")


RECIPES: dict[str, Callable[[Variants], Trial]] = {
    "two-copies": lambda variants: variants.copies(2),
    "three-copies": lambda variants: variants.copies(3),
    "many-copies": lambda variants: variants.copies(MANY),
    "large-report": Variants.large_report,
    "non-ascii-path": Variants.non_ascii_path,
    "crlf": Variants.crlf,
    "empty-file": lambda variants: variants.added_file(b""),
    "malformed-file": lambda variants: variants.added_file(change.MALFORMED),
    "no-home": Variants.no_home,
    "c-locale": lambda variants: variants.locale("C"),
    "turkish-locale": lambda variants: variants.locale(TURKISH),
    "far-time-zone": lambda variants: variants.with_posix_env({"TZ": "Pacific/Kiritimati"}),
    "repeat": lambda variants: variants.with_env({}),
}


@cache
def _is_installed(locale: str) -> bool:
    """A program that asks the C library for a missing locale silently gets C."""
    try:
        listed = subprocess.run(["locale", "-a"], capture_output=True, check=False).stdout
    except OSError:
        return False
    return locale.lower().replace("-", "").encode() in listed.lower().replace(b"-", b"").split()
