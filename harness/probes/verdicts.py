"""Judges a made-up run by the pair: how it ended, and how the previous release ends on the same input."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from harness.judge.attempt import Attempt, in_step
from harness.judge.blame import admissions_in, ends_of, named_options, names_input
from harness.judge.diagnose import find_crash
from harness.judge.outcome import StepRun, check_signal_exit, crash_in, reports_on_input
from harness.probes.confinement import DENIED, Side, excuse_denial
from harness.probes.derived import Trial, complaint_in, derive, runs_binary, stack_in, with_step
from harness.probes.json_output import WELL_FORMED, check_json, has_json, keys_in, may_be_hollow, with_json
from harness.probes.variant_checks import ends_alike
from harness.release.entry_points import optional_modules
from harness.result import Check, Verdict
from harness.run.session import Session
from harness.suite.case import Case
from harness.text import decoded, first_lines
from harness.tree import Tree

if TYPE_CHECKING:
    from harness.probes.previous import Previous

PATIENCE = 3.0  # seconds, beyond ten times what the case itself took
_TRIES = 3  # to make a failure happen again
_RERUNS = 3  # a healthy fixer may need two or three runs
_EX_SOFTWARE = 70  # "internal software error" in sysexits.h
Prints = Literal["json", "json lines", "text"]
_Kind = Literal["crash", "hang", "own failure", "json", "refusal", "error"]


class Fault(NamedTuple):
    """What may be wrong with a run. The check has the verdict that it gets with nothing to compare it to."""

    kind: _Kind
    check: Check
    words: frozenset[str] = frozenset()  # what it said, less all that differs between two builds

    def is_like(self, old: "Fault") -> bool:
        has_its_words = self.words <= old.words if self.kind == "own failure" else self.words == old.words
        return self.kind == old.kind and has_its_words


class Asked(NamedTuple):
    """What a run was given beyond its case."""

    original: StepRun | None = None  # the case's own run of the same command
    options: Sequence[str] = ()
    guesses: Sequence[str] = ()  # the values that the help did not list
    format: str = ""  # the option that sets the output's format
    says_json: bool = False
    is_alone: bool = False  # it has one option more
    may_lack_value: bool = False  # a switch took the file after it, and so may be none
    input: Literal["sample", "corpus", "changed"] = "sample"
    prints: Prints | None = None  # with these options on the sample, if known
    is_new: Callable[[], bool] = lambda: False  # the previous release has no such option or subcommand


class Judge:
    """Of the runs that are made up from one case. The previous release runs only where a verdict needs it."""

    def __init__(self, ours: Side, previous: "Previous | None") -> None:
        self.ours, self.name = ours, previous.name if previous else ""
        self._session = previous.beside(ours.session) if previous else None
        self._usual = {sign.words for run in ours.base.runs for sign in admissions_in(run.seen)}
        self.previous_runs = 0
        self.is_without_previous = False  # though there is one
        self.help_lines: set[str] = set()  # a usage text may ask for reports of bugs

    @cached_property
    def theirs(self) -> Side | None:
        """None where the previous release refuses the case, or cannot be confined."""
        if self._session is None:
            return None
        case = replace(self.ours.case, confinement=self.ours.base.runs[0].case.confinement)
        base = self._session.attempt(case, ["crash"], keep=False)
        ending, own = base.runs[-1].outcome, self.ours.base.runs[-1].outcome
        # One that crashes on the sample may still do for other runs.
        side = Side(self._session, self.ours.case if base.failure else case, base)
        if side.obstacle or ending == "hung" or (ending == "refused" and own != "refused"):
            self.is_without_previous = True
            return None
        return side

    def verdict(self, ours: Attempt, asked: Asked) -> Trial:
        if ours.failure and _is_documentation(ours.runs[-1]):
            return Trial(ours._replace(checks=(Check("crash", "pass"),)), input="malformed")
        fault = self._fault_of(ours, asked)
        return self._by_the_pair(ours, fault, asked) if fault else Trial(ours, input="malformed")

    def on_own_output(self, trial: Trial, asked: Asked) -> Trial:
        """A tool that rewrites its input should take the result, and in the end leave it alone."""
        ours, case = trial.attempt, trial.case
        if not self._session or trial.fault or ours.verdict != "pass" or case.steps[1:] or case.table.setup:
            return trial
        first = ours.runs[0]
        last = _last_rerun(self.ours, first)
        ends_otherwise = _has_new_ending(last, first)
        if ends_otherwise and (last.outcome != "worked" or last.seen.stderr):
            problem = f"it fails on the files that it has itself rewritten{complaint_in(last.seen)}"
        elif _rewritten(last) and not ends_otherwise:
            problem = f"it rewrote its own output on each of {_RERUNS} reruns"
        else:
            return trial
        theirs = self._previous_attempt(case)
        if not (theirs and self.theirs and _rewritten(theirs.runs[0])) or theirs.failure or asked.is_new():
            return trial
        their_last = _last_rerun(self.theirs, theirs.runs[0])
        if _rewritten(their_last) or _has_new_ending(their_last, theirs.runs[0]):
            return trial
        if _rewritten(self.ours.attempt(case, keep=False).runs[0]) != _rewritten(first):
            return trial  # it writes something such as the time
        hint = "To see it, run the command again on the files that it leaves."
        check = with_words(Check("against", "fail", problem, hint), f"where {self.name} did not")
        return Trial(ours.plus(check), "", "malformed", "rerun")

    def of_variant(self, trial: Trial) -> Trial | None:
        """None unless it crashed, hung or admitted a failure. The rest is for the variant's own rules."""
        attempt = trial.attempt
        if any(check.hint == DENIED for check in attempt.checks):
            return None
        fault = self._failure(attempt)
        if fault is None or (attempt.runs[-1].case.surroundings.page_size and not trial.fails):
            return None
        if fault.kind == "hang":  # it had all the time that the case allows
            fault = fault._replace(check=attempt.failure or fault.check)
        elif fault.kind == "own failure" and trial.fails:
            return None
        return self._by_the_pair(attempt, fault, Asked())._replace(input=trial.input)

    def _by_the_pair(self, ours: Attempt, fault: Fault, asked: Asked) -> Trial:
        run, check, name = ours.runs[-1], fault.check, self.name
        theirs = self._previous_attempt(run.case)
        old = self._fault_of(theirs, asked) if theirs else None
        if old and fault.is_like(old):
            if fault.kind == "hang" and check.verdict == "warn" and asked.input == "sample":
                check = replace(check, verdict="skipped", message=f"it waits for something, as {name} does")
            elif check.verdict in ("fail", "warn"):
                check = with_words(replace(check, verdict="warn"), f"also in {name}")
        elif theirs and _can_judge(fault, old, run, theirs, asked) and not asked.is_new():
            verdict: Verdict = "warn" if fault.kind in ("refusal", "error") else "fail"
            check = with_words(replace(check, verdict=verdict), f"where {name} did not")
        elif fault.kind == "crash" and any(_blames(value, run) for value in asked.guesses):
            check = replace(check, verdict="warn", hint="This only warns, since it rejects a guessed value.")
        elif asked.may_lack_value and (stack := stack_in(run.seen)) and stack.exception:
            check = replace(check, verdict="warn", hint="This only warns, since the option may need a value.")
        if check.verdict == "skipped":
            return Trial(ours._replace(checks=()), check.message, "malformed", fault.kind)
        if check.verdict == "pass":
            return Trial(ours, input="malformed")
        is_red = check.verdict == "fail"
        others = [one for one in ours.checks if (one.check, one.step) != (check.check, run.step.number)]
        others = [one for one in others if one is not fault.check and (is_red or not one.blocks)]
        ours = ours._replace(checks=(check if check.step else in_step(check, run.step.number), *others))
        if module := optional_module_in(self.ours.session, check.message):
            ours = ours.only_warning(f"This only warns, since {module} comes with an extra.")
        ours = excuse_denial(self.ours.base, ours)
        if fault.kind == "json":
            ours = with_json(ours, theirs, asked.format)
        patience = round(2 * run.step.timeout + 10 * (theirs.seen.seconds if theirs else 0), 1)
        return Trial(ours, "", "malformed", fault.kind, _expectations(ours, fault, theirs), patience)

    def _previous_attempt(self, case: Case) -> Attempt | None:
        """It gets as much more time as it is slower."""
        if self.theirs is None:
            return None
        patience = PATIENCE + 10 * max(run.seen.seconds for run in self.theirs.base.runs)
        steps = tuple(replace(step, timeout=max(step.timeout, patience)) for step in case.steps)
        self.previous_runs += 1
        return self.theirs.attempt(replace(case, steps=steps), keep=False)

    # Reading one run

    def _fault_of(self, attempt: Attempt, asked: Asked) -> Fault | None:
        run = attempt.runs[-1]
        if any(check.verdict == "error" for check in attempt.checks):  # the machine is to blame
            return None
        return self._failure(attempt) or _refusal(run, asked) or _bad_json(run, asked) or _error(run, asked)

    def _failure(self, attempt: Attempt) -> Fault | None:
        run, seen = attempt.runs[-1], attempt.seen
        own = ("crash", run.step.number)
        crash = next((one for one in attempt.checks if (one.check, one.step) == own or one.blocks), None)
        crash = crash if crash and crash.check == "crash" and crash.verdict in ("fail", "warn") else None
        if seen.signal == "SIGPIPE" and run.case.surroundings.closed_stdout:
            return None
        if crash and run.outcome == "hung":
            return Fault("hang", replace(crash, verdict="warn", hint=""))
        if not runs_binary(run.step) and not crash:
            return None
        if not crash and run.outcome == "crashed" and not reports_on_input(seen):  # which it may be counting
            crash = check_signal_exit(seen)
        if crash:
            return Fault("crash", crash, _words_of(crash, run))
        return None if "crash" in run.step.skip else self._admission(run)

    def _admission(self, run: StepRun) -> Fault | None:
        seen = run.seen
        signs = [sign for sign in admissions_in(seen) if sign.words not in self._usual]
        signs = [sign for sign in signs if sign.line not in self.help_lines]
        words = {sign.words for sign in signs}
        if seen.exit_code == _EX_SOFTWARE != self.ours.base.seen.exit_code and not reports_on_input(seen):
            words.add(str(_EX_SOFTWARE))
        if not words:
            return None
        said = signs[0].shown if signs else complaint_in(seen)
        message = f"it reports a failure of its own and exits {seen.exit_code}{said}"
        # A tool may tell its users to install what it can do without.
        lacks_module = "no module named" in words and b"install" not in (seen.stderr + seen.stdout).lower()
        check = Check("crash", "fail" if lacks_module and seen.exit_code else "warn", message)
        return Fault("own failure", check, frozenset(words))


def _rewritten(run: StepRun) -> Tree:
    """The files of the input that it changed."""
    before, after = run.seen.before, run.seen.after
    return {path: after[path] for path in before if after.get(path, before[path]) != before[path]}


def _last_rerun(side: Side, first: StepRun) -> StepRun:
    """Each run is given the files that the last one left, until one changes nothing or ends otherwise."""
    run, case = first, with_step(first.case, -1, timeout=2 * first.step.timeout)
    for _ in range(_RERUNS):
        if not _rewritten(run) or _has_new_ending(run, first):
            break
        run = side.attempt(derive(case, files=run.seen.after), keep=False).runs[-1]
    return run


def _has_new_ending(run: StepRun, first: StepRun) -> bool:
    is_new_crash = run.outcome == "crashed" != first.outcome
    return is_new_crash or run.seen.exit_code not in (0, first.seen.exit_code)


def confirmed(trial: Trial, again: Callable[[], Trial]) -> Trial:
    """A failure stands if it happens again, and the previous release is again without it."""
    if not trial.fails:
        return trial
    for _ in range(1 if trial.fault == "hang" else _TRIES):
        second = again()
        if second.attempt.runs and second.attempt.verdict in ("fail", "warn") and second.fault == trial.fault:
            return second
    hint = "This only warns, since it did not happen again."
    return trial._replace(attempt=trial.attempt.only_warning(hint), fault="")


def optional_module_in(session: Session, error: str) -> str | None:
    """Users who want that part of the tool install the extra that brings the module."""
    module = error.partition("No module named '")[2].partition("'")[0].partition(".")[0]
    return module if module and module.lower() in optional_modules(session.binary.artifact) else None


def with_words(check: Check, words: str) -> Check:
    first, newline, rest = check.message.partition("\n")
    return replace(check, message=f"{first}, {words}{newline}{rest}")


def _can_judge(fault: Fault, old: Fault | None, run: StepRun, theirs: Attempt, asked: Asked) -> bool:
    """The previous release did well enough to be held against this one."""
    if fault.kind == "json":
        # A field that is new may rightly be {}.
        is_worse = check_json(run) != WELL_FORMED or bool(keys_in(theirs.runs[-1]) - keys_in(run))
        return old is None and check_json(theirs.runs[-1]) == WELL_FORMED and is_worse
    if fault.kind in ("refusal", "error"):
        return old is None and (theirs.seen.exit_code == 0 or theirs.runs[-1].outcome == "worked")
    if old and fault.kind == old.kind == "own failure":  # otherwise it may only be reworded
        return old.words < fault.words
    if old and fault.kind == "hang" and asked.input != "sample":  # even a crash ends, and says something
        return old.kind != "hang"
    return old is None or old.kind not in ("crash", "hang", "own failure")


def _words_of(crash: Check, run: StepRun) -> frozenset[str]:
    """Of its message. Frames, folders and numbers differ between builds."""
    lines = [line.strip() for line in crash.message.splitlines()[1:]]
    said = " ".join([line for line in lines if not line.startswith(("at ", 'File "', "note: "))][:2])
    said = re.sub(r"thread '[^']*'|[^\s'\"]*[/\\]|\b\w*\d\w*", "", said)
    return frozenset(re.findall(r"\w+", said) or [run.seen.signal or ""])


def _is_documentation(run: StepRun) -> bool:
    """A list of rules may show a traceback. A real one ends what the tool prints."""
    seen = run.seen
    if seen.exit_code != 0 or crash_in(replace(seen, stdout=b"")):
        return False
    return b"```" in seen.stdout or not find_crash(decoded(b"\n".join(seen.stdout.splitlines()[-100:])))


def _blames(value: str, run: StepRun) -> bool:
    """A panic in place of a complaint about the value."""
    if value.isdigit():  # any trace has numbers
        return False
    output = decoded(run.seen.stdout[-100_000:] + run.seen.stderr[-100_000:])
    named = re.escape(value.removeprefix("./"))
    if not value.startswith("./"):  # a default such as src or main may be a part of any trace
        named = rf"(?<![\w/.-])(?<!thread .){named}(?![\w/-]|\.\w)"
    return bool(re.search(rf"{named}|(?i:no such file)|os error 2\)", output))


def _exited(run: StepRun) -> str:
    return f"it exited {run.seen.exit_code}{complaint_in(run.seen, 2)}"


def _refusal(run: StepRun, asked: Asked) -> Fault | None:
    """A usage error that the case did not have, or an error that names an option."""
    seen, original = run.seen, asked.original
    is_called_as_before = not asked.options or (original and ends_alike([run], [original]))
    if original and is_called_as_before and not (original.outcome == "refused" and seen.exit_code):
        return None
    if run.outcome == "refused":
        is_refusal = bool(seen.exit_code) or not (original and original.outcome == "refused")
    else:
        said = ends_of(seen.stderr)[:2_000]
        is_refusal = _has_given_up(run, original) and bool(named_options(asked.options, said))
    return Fault("refusal", Check("against", "skipped", _exited(run))) if is_refusal else None


def _has_given_up(run: StepRun, original: StepRun | None) -> bool:
    seen = run.seen
    if seen.exit_code == 0 or seen.before != seen.after or has_json(seen.stdout):
        return False
    if original and seen.exit_code == original.seen.exit_code:
        return run.outcome != "worked" and bool(original.seen.stdout) and not seen.stdout
    return not (run.report and run.report.document)


def _names_its_input(run: StepRun) -> bool:
    return names_input(run.seen, f"{ends_of(run.seen.stdout)}\n{ends_of(run.seen.stderr)}")


def _bad_json(run: StepRun, asked: Asked) -> Fault | None:
    """With no previous release, it fails only where nothing but the tool can be to blame."""
    seen, original = run.seen, asked.original
    had_json = bool(original and check_json(original, files=False) == WELL_FORMED)
    is_due = asked.prints != "text" and (asked.says_json or (had_json and not asked.format))
    check = check_json(run, files=asked.says_json)
    if check == WELL_FORMED:
        if not may_be_hollow(run) or (original and may_be_hollow(original) and not asked.format):
            return None
        check = Check("json", "pass", "its JSON holds empty objects")
    elif check and "empty objects" in check.message:
        check = replace(check, verdict="fail" if is_due or asked.input == "sample" else "pass")
    elif asked.prints == "text" or (not check and _has_given_up(run, original) and _names_its_input(run)):
        return None
    elif check:  # another option may add a log, and a tool may only pass on the JSON that it is given
        has_findings = bool(run.step.report and run.step.report.findings)
        is_its_own = (asked.says_json and asked.is_alone) or (has_findings and not asked.options)
        check = replace(check, verdict="fail" if is_its_own else "pass")
    elif is_due and not (asked.prints == "json lines" and not seen.stdout.strip() and seen.exit_code == 0):
        check = _no_json(run, asked)
    elif seen.stdout.strip() or asked.input != "sample" or (original and not asked.format):
        return None
    else:
        check = Check("json", "pass", "it prints nothing")
    if check.verdict == "pass" and _has_given_up(run, original) and asked.input != "changed":
        check = replace(check, verdict="skipped", message=_exited(run))
    return Fault("json", check)


def _no_json(run: StepRun, asked: Asked) -> Check:
    """With nothing to report, JSON lines are rightly none; and a report may go to a file that is named."""
    text, original = decoded(run.seen.stdout[:10_000]), asked.original
    if _has_given_up(run, original):
        return Check("json", "pass", f"it prints no JSON: {_exited(run)}")
    message = f"stdout is not JSON{first_lines(text, 2)}" if text.strip() else "it prints no JSON"
    if not (asked.says_json and asked.is_alone and asked.input == "sample" and original):
        return Check("json", "pass", message)
    if not text.strip():
        had_findings = original.seen.stdout and reports_on_input(original.seen)
        return Check("json", "warn" if had_findings else "skipped", message)
    is_ignored = ".json" in text or ".sarif" in text or ends_alike([run], [original])
    return Check("json", "skipped" if is_ignored else "fail", message)


def _error(run: StepRun, asked: Asked) -> Fault | None:
    """An ordinary error on valid input, which says nothing of that input or comes with a stack."""
    if asked.input == "changed" or not _has_given_up(run, asked.original):
        return None
    if not _names_its_input(run):
        return Fault("error", Check("against", "skipped", _exited(run)))
    had_json = asked.original and not asked.format and has_json(asked.original.seen.stdout)
    if asked.says_json or had_json or stack_in(run.seen):
        return Fault("error", Check("against", "pass", _exited(run)))
    return None


def _expectations(ours: Attempt, fault: Fault, theirs: Attempt | None) -> dict[str, object]:
    """Keys that make a saved case fail where no check of every run does."""
    if fault.kind == "json" and theirs and check_json(ours.runs[-1]) == WELL_FORMED:
        lost = min(keys_in(theirs.runs[-1]) - keys_in(ours.runs[-1]), default=b"")
        stream = "stdout" if lost in theirs.seen.stdout else "stderr"
        return {f"{stream}_matches": re.escape(f'"{decoded(lost)}"')}
    if fault.kind != "own failure":
        return {}
    for sign in admissions_in(ours.seen):
        if sign.words in fault.words:
            return {f"{sign.stream}_matches": rf"(?is)\A(?!.*{re.escape(sign.words)})"}
    return {"exit_code": theirs.seen.exit_code if theirs else 0}
