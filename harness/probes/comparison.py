"""One step on two binaries to checks: do they agree?"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from harness.judge import masks
from harness.judge.binary_content import archive_listing, outline_of
from harness.judge.json_diff import Difference, differences
from harness.judge.observation import Observation
from harness.judge.report import Report
from harness.judge.side_effects import changed_paths, file_matches, may_write, pair_names
from harness.judge.snapshots import file_content, snapshot_diff
from harness.judge.step_run import StepRun
from harness.query import Location, path_text
from harness.record.circumstances import Circumstances
from harness.record.masking import merge_texts
from harness.redaction import excerpt
from harness.result import Check
from harness.text import as_text, brief, clip, count, decoded, some
from harness.tree import Tree

GROUPS_SHOWN = 8
_RAW = "surrogateescape"  # bytes that are no text must still differ
_VOLATILE_HINT = "If a value may differ from run to run, add its query to volatile under [report]."

Scrub = Callable[[str], str]


class Comparison:
    """`versions` are blanked on both sides, as two releases rightly name different ones.

    `reruns` gives further runs of the reference. It is called only once some text differs.
    """

    def __init__(
        self,
        ours: StepRun,
        theirs: StepRun,
        versions: Sequence[str] = (),
        reruns: Callable[[], Sequence[Observation]] = tuple,
    ) -> None:
        self.ours, self.theirs = ours, theirs
        self._versions = sorted(versions, key=len, reverse=True)
        self._reruns = reruns
        self._circumstances = Circumstances(self._inputs)

    def checks(self) -> Iterator[Check]:
        ours, theirs = self.ours.seen, self.theirs.seen
        if ours.exit_code == theirs.exit_code:
            yield Check("exit-code", "pass", str(ours.exit_code))
        else:
            yield Check("exit-code", "fail", f"it exited {ours.exit_code}, the reference {theirs.exit_code}")
        texts = ["stdout", "stderr"]
        if ours.report_file is not None or theirs.report_file is not None:
            texts.append("file")
        if self.ours.report and self.theirs.report:
            yield self._compare_reports(self.ours.report, self.theirs.report)
            origin = self.ours.report.spec.origin
            texts = [name for name in texts if name != origin]
            if origin == "file":  # some tools print the report as well
                copies = ours.report_file, theirs.report_file
                texts = [name for name in texts if (_stream(ours, name), _stream(theirs, name)) != copies]
        for name in texts:
            yield self._compare_stream(name)
        yield from self._compare_files()

    def _compare_reports(self, ours: Report, theirs: Report) -> Check:
        subject = _comparable(ours, self._scrubber(self.ours.seen))
        reference = _comparable(theirs, self._scrubber(self.theirs.seen))
        check = _judge_differences(differences(subject, reference), theirs)
        if check.verdict != "pass" and self._both_match_snapshot("report"):
            return Check("parity", "pass", "the reports differ only within the snapshot's masks")
        return check

    def _compare_stream(self, name: str) -> Check:
        def text_of(seen: Observation) -> str:
            text = self._text(_stream(seen, name), seen)
            return text.replace("\r\n", "\n") if seen.windows and "\0" not in text else text

        # A JVM's warnings and a logger's lines are on stderr, so only numbers are worth another run there.
        words = {re.sub(r"[^A-Za-z]+|\b[mnu]?s\b", "", text_of(run.seen)) for run in (self.ours, self.theirs)}
        difference = self._difference(text_of, rerun=name != "stderr" or len(words) == 1)
        title = "report-file" if name == "file" else name
        if difference is None or self._both_match_snapshot(name):
            return Check(title, "pass")
        if name == "stderr":
            return Check(title, "warn", f"it differs {difference}")
        hint = f"If that may differ, mask it in the case's {name}_file." if name == "stdout" else ""
        return Check(title, "fail", f"it differs {difference}", hint)

    def _both_match_snapshot(self, name: str) -> bool:
        snapshot = self.ours.step.snapshots.get(name)
        if snapshot is None or "{~" not in snapshot.text:
            return False
        return not any(snapshot_diff(name, snapshot.text, run) for run in (self.ours, self.theirs))

    def _compare_files(self) -> Iterator[Check]:
        """Only what a side changed: setup, such as `git add`, need not leave the same bytes twice."""
        ours, theirs = self.ours.seen, self.theirs.seen
        free = self.ours.case.table.may_write
        we_wrote = set(changed_paths(ours.before, ours.after, ()))
        they_wrote = set(changed_paths(theirs.before, theirs.after, ()))
        paths = we_wrote | they_wrote
        if paths:
            paths -= self._masked_files()
        changes, example = [], ""
        for path, change in changed_paths(_part(theirs.after, paths), _part(ours.after, paths), free).items():
            detail = {"added": "only here", "removed": "missing"}.get(change, "differs")
            if change == "changed":
                difference = self._file_difference(path)
                if difference is None:
                    continue
                example = example or f"\n{path} differs {difference}"
            changes.append((path, detail))
        if changes:
            listed = some([f"{path} ({detail})" for path, detail in changes])
            hint = (
                f"If they may differ, set may_write = [{brief(changes[0][0])}] in case.toml. "
                "A --repo tree gets one from: native-smoke add"
            )
            message = f"it leaves other files than the reference: {listed}{example}"
            yield Check("side-effects", "fail", message, hint)
            return
        for pattern in free:
            if _writes_to(pattern, they_wrote) and not _writes_to(pattern, we_wrote):
                yield Check("side-effects", "warn", f"only the reference writes {pattern}")

    def _masked_files(self) -> set[str]:
        """The files that after/ holds with a mask, and that fit it on both sides."""
        wanted = self.ours.case.files_after() or {}
        masked = {name: entry for name, entry in wanted.items() if "{~" in name or b"{~" in entry.data}
        fitting = defaultdict(list)
        for run in (self.ours, self.theirs):
            for name, path in pair_names(masked, run).items():
                if file_matches(masked[name], run.seen.after[path], path, run, masks.Spelling(run.seen)):
                    fitting[name].append(path)
        found = set()
        for paths in fitting.values():
            if len(paths) == 2:
                found.update(paths)
        return found

    def _file_difference(self, path: str) -> str | None:
        ours, theirs = self.ours.seen.after[path], self.theirs.seen.after[path]
        if ours.kind != theirs.kind:
            return f"in being a {ours.kind}, not a {theirs.kind}"
        if ours.executable != theirs.executable:
            return "in whether it is executable"

        def text_of(seen: Observation) -> str:
            return self._text(seen.after[path].data, seen) if path in seen.after else ""

        return self._difference(text_of, rerun=True)

    def _difference(self, text_of: Callable[[Observation], str], rerun: bool) -> str | None:
        """None if ours fits what the reference would be recorded as: with timings and the like masked."""
        ours, theirs = text_of(self.ours.seen), text_of(self.theirs.seen)
        if ours == theirs:
            return None
        data = [text.encode(errors=_RAW) for text in (ours, theirs)]
        if any(as_text(one) is None for one in data):
            others = [text_of(seen).encode(errors=_RAW) for seen in self._reruns()] if rerun else []
            if any(other != data[1] for other in others):  # an archive with the time in it, say
                listings = [archive_listing(one) for one in (*data, *others)]
                if listings[1] is not None:
                    texts = [listing or "no archive" for listing in listings]
                    return self._masked_difference(texts[0], texts[1], lambda: texts[2:])
                if file_content(data[0], masks.Spelling(self.ours.seen)).matches(
                    outline_of([data[1], *others])
                ):
                    return None
            return f"in its bytes: it has {len(data[0]):,}, the reference {len(data[1]):,}"
        return self._masked_difference(ours, theirs, lambda: map(text_of, self._reruns() if rerun else ()))

    def _masked_difference(self, ours: str, theirs: str, reruns: Callable[[], Iterable[str]]) -> str | None:
        if ours != theirs and max(len(ours), len(theirs)) > masks.MAX_SNAPSHOT:
            return _first_difference(theirs, ours)
        snapshot = self._circumstances.mask(theirs)
        if not masks.matches(snapshot, ours):
            snapshot = merge_texts([snapshot, *map(self._circumstances.mask, reruns())])
            snapshot = self._circumstances.free_zero_timings(snapshot)
        if masks.matches(snapshot, ours):
            return None
        masked = masks.with_masks_of(snapshot, ours)
        if masked == snapshot:
            return _first_difference(theirs, ours)
        return _first_difference(snapshot, masked)

    def _inputs(self) -> str:
        step = self.ours.step
        files = [decoded(entry.data) for entry in self.ours.start.values()]
        return "\n".join([*step.args, step.table.stdin, *self.ours.start, *files])

    def _text(self, data: bytes, seen: Observation) -> str:
        return self._scrubber(seen)(data.decode(errors=_RAW))

    def _scrubber(self, seen: Observation) -> Scrub:
        spelling = masks.Spelling(seen)

        def scrub(text: str) -> str:
            text = spelling.of_output(text)
            for version in self._versions:
                text = text.replace(version, "{version}")
            return text

        return scrub


def _stream(seen: Observation, name: str) -> bytes:
    return {"stdout": seen.stdout, "stderr": seen.stderr, "file": seen.report_file or b""}[name]


def _part(tree: Tree, paths: set[str]) -> Tree:
    return {path: tree[path] for path in paths if path in tree}


def _writes_to(pattern: str, written: set[str]) -> bool:
    return any(may_write(path, [pattern]) for path in written)


def _first_difference(theirs: str, ours: str) -> str:
    """Where two different texts part, and the line of each."""
    pairs = enumerate(zip_longest(theirs.split("\n"), ours.split("\n")), 1)
    number, (their_line, our_line) = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
    start = 0
    for column, (left, right) in enumerate(zip(their_line or "", our_line or "", strict=False)):
        if left != right:
            start = max(0, column - 40)
            break

    def shown(line: str | None) -> str:
        if line is None:
            return "the end"
        return repr(clip(excerpt(line, start, start + 121), 120))

    return f"at line {number}\n  reference  {shown(their_line)}\n  this one   {shown(our_line)}"


def _judge_differences(found: Iterable[Difference], theirs: Report) -> Check:
    groups: defaultdict[tuple[str, str], list[Difference]] = defaultdict(list)
    for difference in found:
        groups[path_text(difference.at, any_index=True), difference.kind].append(difference)
    query = theirs.spec.findings
    if not groups:
        compared = count(len(theirs.findings), "finding") if query else "the reports"
        return Check("parity", "pass", f"{compared} compared")
    nodes = query.nodes(theirs.document) if query else []
    findings = {at for at, _ in nodes}
    lines = [_describe(path, group, findings) for (path, _), group in list(groups.items())[:GROUPS_SHOWN]]
    if len(groups) > GROUPS_SHOWN:
        lines.append(f"and {count(len(groups) - GROUPS_SHOWN, 'more path')}")
    kinds = {kind for _, kind in groups}
    if kinds == {"reordered"}:
        return Check("parity", "warn", "\n".join(lines))
    hint = _VOLATILE_HINT if "differs" in kinds else ""
    return Check("parity", "fail", "\n".join(lines), hint)


def _describe(path: str, group: list[Difference], findings: set[Location]) -> str:
    first = group[0]
    if first.kind == "missing":
        summary, example = "is missing", f"the reference has {brief(first.reference)}"
    elif first.kind == "added":
        summary, example = "is there, unlike in the reference,", f"is {brief(first.subject)}"
    elif first.kind == "reordered":
        summary, example = "is in another order", "has the same items"
    else:
        summary = "differs"
        example = f"is {brief(first.subject, 60)}; the reference has {brief(first.reference, 60)}"
    return f"{path} {summary} in {_extent(group, findings)}\n  {path_text(first.at)}  {example}"


def _extent(group: list[Difference], findings: set[Location]) -> str:
    """How many findings these differences lie in, or else how many they are."""
    affected: set[Location] = set()
    for difference in group:
        parents = [difference.at[:depth] for depth in range(len(difference.at))]
        affected.update(findings.intersection(parents))
    if not affected:
        return count(len(group), "place")
    if len(findings) == 1:
        return "the only finding"
    if affected == findings:
        return f"all {len(findings):,} findings"
    return f"{len(affected):,} of {len(findings):,} findings"


def _comparable(report: Report, scrub: Scrub) -> Any:
    """A copy without its volatile values and scratch paths."""
    volatile: set[Location] = set()
    for query in report.spec.volatile:
        volatile.update(at for at, _ in query.nodes(report.document))

    def copy(value: Any, at: Location) -> Any:
        if at in volatile:
            return None
        if isinstance(value, dict):
            kept = [key for key in value if (*at, key) not in volatile]
            return {scrub(key): copy(value[key], (*at, key)) for key in kept}
        if isinstance(value, list):
            return [copy(item, (*at, index)) for index, item in enumerate(value)]
        return scrub(value).replace("\r\n", "\n") if isinstance(value, str) else value

    return copy(report.document, ())
