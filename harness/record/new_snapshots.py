"""Runs a case several times, and makes the snapshots that all of those runs match."""

import glob
import json
import posixpath
import re
import time
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.file_format import is_native_code
from harness.judge import masks, snapshots
from harness.judge.attempt import Attempt
from harness.judge.binary_content import outline_of
from harness.judge.json_diff import json_with_masks_of, map_text
from harness.judge.mask_values import TEXT
from harness.judge.masks import ANY, ARCHIVE, EXACT, GAP, MAX_SNAPSHOT
from harness.judge.outcome import StepRun, report_bytes
from harness.judge.side_effects import accountable, changed_paths, file_matches, files_of, pair_names
from harness.judge.snapshots import Content, split_heading
from harness.judge.version import stated_version
from harness.query import Query
from harness.record import recording
from harness.record.caches import cache_of, cache_patterns, facts_of, repository_results
from harness.record.circumstances import Circumstances
from harness.record.masking import merge_json, merge_names, snapshot_of
from harness.record.recording import Refusal, healthy_attempt
from harness.redaction import redacted
from harness.run.session import Session
from harness.suite.case import Case
from harness.text import as_text, decoded, format_size, some
from harness.tree import Entry, Tree

MOST_RUNS = 8
QUICK = 1.5  # seconds; until they are spent, further runs look for what seldom varies
COPIES = 12  # of a file, to learn whether the tool takes files in a fixed order


class Capture:
    """Makes one run, which must be healthy. The others are made when they are first needed."""

    def __init__(self, session: Session, case: Case) -> None:
        self.session, self.case = session, case
        self.first = healthy_attempt(session, case)
        self._first_output = _produced(self.first)
        self.notes: list[str] = []  # what the snapshots cannot check

    @cached_property
    def attempts(self) -> list[Attempt]:
        session, case, began = self.session, self.case, time.monotonic()
        # Another machine has a longer path to the copy, and lists its files in another order.
        moved = replace(case.surroundings, parent_folder=case.surroundings.parent_folder or "moved")
        other = replace(case, fixture=dict(reversed([*case.files().items()])), surroundings=moved)
        attempts = [self.first, healthy_attempt(session, other)]
        if not self._first_output:
            return attempts
        while len(attempts) < MOST_RUNS - 1 and time.monotonic() - began < QUICK:
            attempts.append(healthy_attempt(session, case))
        is_binary = any(as_text(data) is None for data in self._first_output)
        if is_binary or self._has_put_out(rb"\d"):
            # Any clock in the output must have moved by the last run. A zip file's counts in twos.
            until = time.monotonic() + recording.CLOCK_TICK * (2 if is_binary else 1)
            attempts += recording.slowed_runs(session, case, attempts)
            time.sleep(max(0, until - time.monotonic()))
        return [*attempts, healthy_attempt(session, case)]

    def _has_put_out(self, pattern: bytes) -> bool:
        return any(re.search(pattern, data) for data in self._first_output)

    @cached_property
    def _circumstances(self) -> Circumstances:
        attempts = self.attempts
        if self._has_put_out(rb"\d\d"):
            # A fixed moment moves with the zone too, and is a result. So this run is only consulted.
            attempts = [*attempts, *recording.run_on_another_day(self.session, self.case, self.first)]
        outputs = (decoded(b"\n".join(data[:MAX_SNAPSHOT] for data in _produced(one))) for one in attempts)
        version = self._version() if self._has_put_out(rb"\d\.\d") else None
        return Circumstances(self.case, self.case.files(), outputs, version)

    def _version(self) -> str | None:
        table = self.session.suite.table.version
        args = table.args if table else ("--version",)
        seen = self.session.ask(args)
        for run in self.first.runs:
            if run.step.args != args and (seen.stdout, seen.stderr) == (run.seen.stdout, run.seen.stderr):
                return None  # it ignores its arguments
        if seen.exit_code != (table.exit_code if table else 0):
            return None
        return stated_version(decoded(seen.stdout[:500] + b"\n" + seen.stderr[:500]), seen.binary)

    def snapshot(self, step: int, name: str, old: str = "") -> str:
        """Of "stdout", "stderr" or "report". The masks of `old` are kept."""
        runs = [attempt.runs[step] for attempt in self.attempts]

        def fits(snapshot: str) -> bool:
            return not any(snapshots.snapshot_diff(name, snapshot, run) for run in runs)

        shuffled = self._shuffled_files(step, name)
        if name == "report":
            return self._of_reports(runs, old, shuffled, fits)
        contents = [snapshots.stream_content(getattr(run.seen, name), run.seen, name) for run in runs]
        old = masks.plain_stream(old, name)
        heading = EXACT if name == "stdout" and _codes_are_results(runs, old) else ""
        return self._of_contents(name, contents, old, fits, heading, shuffled=shuffled)

    def _of_contents(
        self,
        label: str,
        contents: Sequence[Content],
        old: str,
        fits: Callable[[str], bool],
        heading: str = "",
        *,
        shuffled: Collection[str] = (),
        unchanged: str = "",
    ) -> str:
        """`unchanged` is what a file held before the run."""
        old = split_heading(old)[1]
        if not contents[0].is_text and len({content.data for content in contents}) > 1:
            heading = ARCHIVE
        views = [content.viewed(heading) for content in contents]
        first_line = ""
        if heading and all(view.is_text for view in views):
            first_line, contents = f"{heading}\n", views
        contents = [content.without_secrets() for content in contents]
        if all(content.fits_a_snapshot for content in contents):
            texts, given = [content.text for content in contents], set(unchanged.split("\n"))
            for base in dict.fromkeys([old, ""]):
                merged = snapshot_of(texts, self._circumstances, base, shuffled, given)
                if fits(first_line + merged):
                    self._note_loose_masks(label, base, merged)
                    return first_line + merged
        return first_line + self._stand_in(label, contents, old)

    def _note_loose_masks(self, label: str, old: str, new: str) -> None:
        if loose := [mask for mask in (GAP, TEXT, ANY) if new.count(mask) > old.count(mask)]:
            self.notes.append(f"WARNING: parts of {label} vary in shape, so it has {' and '.join(loose)}.")

    def _stand_in(self, label: str, contents: Sequence[Content], old: str) -> str:
        first = contents[0]
        is_loose = snapshots.is_stand_in(old) and "sha256" not in old
        if len({content.by_hash for content in contents}) == 1 and not is_loose:
            if first.is_text or is_native_code(first.data):
                self.notes.append(f"Of {label} only its hash is kept. If platforms differ, write {ANY}.")
            return first.by_hash
        if first.is_text and not first.fits_a_snapshot and not is_loose:
            raise SuiteError(
                f"{label} is over {format_size(MAX_SNAPSHOT)} and differs from run to run, "
                "so neither masks nor a hash can hold it, and nothing was written",
                f"Use a smaller sample. Or write the case by hand, with {ANY} as that snapshot.",
            )
        self.notes.append(f"WARNING: {label} varies, so only its size and format are checked.")
        return outline_of([content.data for content in contents])

    def _of_reports(
        self, runs: Sequence[StepRun], old: str, shuffled: Collection[str], fits: Callable[[str], bool]
    ) -> str:
        def values_without(volatile: Sequence[Query]) -> Any:
            values = [snapshots.report_value(run.report, run.seen, volatile) for run in runs if run.report]
            return map_text(values, redacted)

        def merged(wanted: Any) -> Any:
            masked = [json_with_masks_of(wanted, value) for value in values]
            return merge_json([self._circumstances.mask_json(value, wanted) for value in masked], shuffled)

        values, seen = values_without(()), runs[0].seen
        if runs[0].report and (volatile := runs[0].report.spec.volatile):
            if snapshots.json_content(values[0], seen).fits_a_snapshot:
                volatile = tuple(snapshots.unmasked(volatile, merged(None)))
            values = values_without(volatile)
        contents = [snapshots.json_content(value, seen) for value in values]
        if all(content.fits_a_snapshot for content in contents):
            for base in dict.fromkeys([old or "null", "null"]):
                text = _json_text(merged(json.loads(base)))
                text = self._circumstances.free_zero_timings(text, set(base.split("\n")))
                if fits(text):
                    self._note_loose_masks("the report", base, text)
                    return text
        return _json_text(self._stand_in("the report", contents, old.strip().strip('"')).strip())

    def _shuffled_files(self, step: int, name: str) -> Collection[str]:
        """The fixture's files, if the output names them in no fixed order.

        Two files often come in one order by luck, or for as long as the disk is the same. Many copies do not.
        """
        files = {path: entry for path, entry in self.case.files().items() if entry.kind == "file"}
        named = _files_named(self.first.runs[step], name, files)
        if len(named) < 2:
            return ()
        copies = {}
        more: dict[str, Entry] = {}
        for path in sorted(named, key=lambda path: len(files[path].data))[:2]:
            stem, suffix = posixpath.splitext(path)
            copies[path] = [f"{stem}_{number:02}{suffix}" for number in range(COPIES)]
            more |= dict.fromkeys(copies[path], files[path])
        steps = [replace(step, args=_with_copies(step.args, copies)) for step in self.case.steps]
        fixture, confinement = {**self.case.files(), **more}, self.session.confinement
        crowded = replace(self.case, steps=tuple(steps), fixture=fixture, confinement=confinement)
        runs = self.session.attempt(crowded, (), keep=False).runs
        if step >= len(runs):
            return ()
        order = _files_named(runs[step], name, more)
        for names in copies.values():
            came = [copy for copy in order if copy in names]
            if came not in (sorted(came), sorted(came, reverse=True)):
                return files
        return ()

    def end_state(self) -> tuple[Tree | None, list[str], dict[str, str]]:
        """after/, or None where the copy ends as it began; what to add to may_write; and [files]."""
        runs = [attempt.runs[-1] for attempt in self.attempts]
        old, allowed = self.case.files_after(), self.case.table.may_write
        caches = cache_patterns(runs, allowed, old or {})
        patterns = [*allowed, *caches]
        writes = any(changed_paths(run.start, run.seen.after, patterns) for run in runs)
        if old is None and not writes and not repository_results(runs[0]):
            return None, caches, facts_of(runs, {}, {}, patterns, self._name_of)
        old = files_of(old or {})
        after = {}
        named = self._name_files(runs, old, patterns)
        for name, paths in named.items():
            entry = self._of_file(name, list(zip(paths, runs, strict=True)), old.get(name))
            after[name] = entry._replace(executable=runs[0].seen.after[paths[0]].executable)
        facts = facts_of(runs, after, named, patterns, self._name_of)
        if not after:  # git would not keep an empty after/
            changes = changed_paths(runs[0].start, runs[0].seen.after, patterns)
            if set(changes.values()) == {"added"}:
                return None, [*caches, *map(glob.escape, changes)], facts
        return after, caches, facts

    def _name_of(self, path: str) -> str:
        return self._circumstances.mask(redacted(path))

    def _name_files(self, runs: Sequence[StepRun], old: Tree, free: Sequence[str]) -> dict[str, list[str]]:
        """A name for after/, and the file's path in each run."""
        listings = [self._names_in(run, old, free) for run in runs]
        named = merge_names(listings)
        if any(len(named) != len(listing) for listing in listings):
            written = list(map(set, listings))
            odd = sorted(set.union(*written) - set.intersection(*written))
            hint = "Use arguments that give the same files each time, or write the case by hand."
            problem = f"the runs wrote files that cannot be told apart: {some(odd)}"
            raise Refusal("flaky", problem, hint, self.case.name)
        return named

    def _names_in(self, run: StepRun, old: Tree, patterns: Sequence[str]) -> dict[str, str]:
        """The path of each file that after/ must hold, and its name there."""
        names = {path: name for name, path in pair_names(old, run).items()}
        for path in {*accountable(run, patterns), *repository_results(run)} - names.keys():
            plain = path.removesuffix(".exe") if run.seen.windows else path
            names[path] = path if path in run.start else self._name_of(plain)
        return dict(sorted(names.items()))

    def _of_file(self, name: str, found: Sequence[tuple[str, StepRun]], old: Entry | None) -> Entry:
        def fits(entry: Entry) -> bool:
            return all(file_matches(entry, run.seen.after[path], path, run) for path, run in found)

        if old and fits(old):
            return old
        path, run = found[0]
        entry, before = run.seen.after[path], run.start.get(path)
        contents = [snapshots.file_content(run.seen.after[path].data, run.seen) for path, run in found]
        if all(run.seen.after[path] == before for path, run in found):
            if not contents[0].fits_a_snapshot:
                return Entry(contents[0].by_hash.encode(), entry.kind)
            if b"{~" not in entry.data:
                return Entry(entry.data, entry.kind)
        text = self._of_contents(
            name,
            contents,
            (old and as_text(old.data)) or "",
            lambda text: fits(Entry(text.encode(), entry.kind)),
            unchanged=decoded(before.data) if before else "",
        )
        # Recorded on Windows, a file keeps CRLF only if it came with it.
        if run.seen.windows and before and b"\r\n" in before.data and b"\r\n" in entry.data:
            text = text.replace("\n", "\r\n")
        return Entry(text.encode(), entry.kind)


def _produced(attempt: Attempt) -> list[bytes]:
    """All that it put out and a snapshot may hold."""
    produced: list[bytes] = []
    for run in attempt.runs:
        spec, seen = run.step.report, run.seen
        if run.step.snapshots or not (spec and spec.findings) or cites_nothing(run):
            produced += filter(None, (seen.stdout, seen.stderr, seen.report_file))
    last = attempt.runs[-1]
    in_repository = set(repository_results(last))
    for path, entry in last.seen.after.items():
        if entry != last.start.get(path) and (path in in_repository or not cache_of(path, last)):
            produced += [path.encode(errors="replace"), entry.data]
    return produced


def _codes_are_results(runs: Sequence[StepRun], old: str) -> bool:
    """The tool was given colours or CRLF, or prints the same each time. On Windows, CRLF says nothing."""
    first, code = runs[0], re.compile(rb"\x1b[^A-Za-z]{0,40}.|\r\n")
    if first.seen.windows:
        return split_heading(old)[0] == EXACT
    printed = [sorted(code.findall(run.seen.stdout)) for run in runs]
    if printed[0]:
        return all(codes == printed[0] for codes in printed)
    given = [first.step.table.stdin.encode(errors="replace"), *(entry.data for entry in first.start.values())]
    return bool(first.seen.stdout) and any(code.search(data) and b"\0" not in data for data in given)


def cites_nothing(run: StepRun) -> bool:
    """Findings that name no file say little, and may be a converter's data. So the report is kept too."""
    return bool(run.report and run.report.findings and not run.report.spec.path)


def _json_text(value: Any) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace").decode()


def _files_named(run: StepRun, name: str, files: Collection[str]) -> list[str]:
    """In the order in which that stream, or the report, first names them."""
    spec = run.step.report
    data = report_bytes(spec, run.seen) if spec and name == "report" else getattr(run.seen, name)
    text = snapshots.stream_content((data or b"")[:MAX_SNAPSHOT], run.seen, name).text
    return list(dict.fromkeys(masks.named_files(text, files)))


def _with_copies(args: Sequence[str], copies: dict[str, list[str]]) -> tuple[str, ...]:
    words = []
    for word in args:
        words += [word, *copies.get(masks.in_copy(word), ())]
    return tuple(words)
