"""One step on two binaries to checks: do they agree?"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from harness.authoring.masking import Clues, merge_texts
from harness.checks import masks
from harness.checks.json_diff import Difference, differences
from harness.checks.report import Report
from harness.checks.side_effects import changed_paths, file_matches, may_write, pair_names
from harness.checks.snapshots import as_text, snapshot_diff
from harness.checks.step_run import StepRun
from harness.query import Location, path_text
from harness.result import Check
from harness.runners.base import Observation
from harness.text import brief, clip, count, decoded, some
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
        self._clues = Clues(self._inputs, max(ours.seen.seconds, theirs.seen.seconds), None)

    def checks(self) -> Iterator[Check]:
        ours, theirs = self.ours.seen, self.theirs.seen
        if ours.exit_code == theirs.exit_code:
            yield Check("exit-code", "pass", str(ours.exit_code))
        else:
            yield Check("exit-code", "fail", f"it exited {ours.exit_code}, the reference {theirs.exit_code}")
        texts = ["stdout", "stderr", "file"]
        if self.ours.report and self.theirs.report:
            yield self._compare_reports(self.ours.report, self.theirs.report)
            origin = self.ours.report.spec.origin
            texts.remove(origin)
            if origin == "file":  # some tools print the report as well
                copies = ours.report_file, theirs.report_file
                texts = [name for name in texts if (_stream(ours, name), _stream(theirs, name)) != copies]
        for name in texts:
            if name != "file" or ours.report_file is not None or theirs.report_file is not None:
                yield self._compare_stream(name)
        yield from self._compare_files()

    def _compare_reports(self, ours: Report, theirs: Report) -> Check:
        scrubs = self._scrubber(self.ours.seen), self._scrubber(self.theirs.seen)
        check = _compare_reports(ours, theirs, scrubs)
        if check.verdict != "pass" and self._both_match_snapshot("report"):
            return Check("parity", "pass", "the reports differ only within the snapshot's masks")
        return check

    def _compare_stream(self, name: str) -> Check:
        def text_of(seen: Observation) -> str:
            return self._text(_stream(seen, name), seen).replace("\r\n", "\n")

        # A JVM's warnings and a logger's lines are on stderr, so it is not worth another run.
        difference = self._difference(text_of, rerun=name != "stderr")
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
        written = [changed_paths(seen.before, seen.after, ()).keys() for seen in (ours, theirs)]
        touched = written[0] | written[1]
        masked = self._masked_files() if touched else set()
        left = [_part(seen.after, touched - masked) for seen in (theirs, ours)]
        changes, example = [], ""
        for path, change in changed_paths(left[0], left[1], free).items():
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
            writes = [any(may_write(path, [pattern]) for path in paths) for paths in written]
            if writes == [False, True]:
                yield Check("side-effects", "warn", f"only the reference writes {pattern}")

    def _masked_files(self) -> set[str]:
        """The files that after/ holds with a mask, and that fit it on both sides."""
        wanted = self.ours.case.files_after() or {}
        masked = {name: entry for name, entry in wanted.items() if "{~" in name or b"{~" in entry.data}
        fitting = defaultdict(list)
        for run in (self.ours, self.theirs):
            for name, path in pair_names(masked, run).items():
                if file_matches(masked[name], path, run, masks.Spelling(run.seen)):
                    fitting[name].append(path)
        return {path for paths in fitting.values() if len(paths) == 2 for path in paths}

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
        if any(as_text(text.encode(errors=_RAW)) is None for text in (ours, theirs)):
            # An archive with the time in it, say. Then all that can be compared is the size.
            varies = rerun and any(text_of(seen) != theirs for seen in self._reruns())
            if varies and len(theirs) / 2 < len(ours) < len(theirs) * 2:
                return None
            sizes = [len(text.encode(errors=_RAW)) for text in (ours, theirs)]
            return f"in its bytes: it has {sizes[0]:,}, the reference {sizes[1]:,}"
        if max(len(ours), len(theirs)) > masks.MAX_SNAPSHOT:
            return _first_difference(theirs, ours)
        snapshot = self._clues.mask(theirs)
        if rerun and not masks.matches(snapshot, ours):
            snapshot = merge_texts([snapshot, *(self._clues.mask(text_of(seen)) for seen in self._reruns())])
        if masks.matches(snapshot, ours):
            return None
        masked = masks.with_masks_of(snapshot, ours)
        return _first_difference(theirs, ours) if masked == snapshot else _first_difference(snapshot, masked)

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


def _first_difference(theirs: str, ours: str) -> str:
    """Where two different texts part, and the line of each."""
    lines = enumerate(zip_longest(theirs.split("\n"), ours.split("\n")), 1)
    number, pair = next((number, pair) for number, pair in lines if pair[0] != pair[1])
    columns = enumerate(zip(pair[0] or "", pair[1] or "", strict=False))
    same = next((column for column, (left, right) in columns if left != right), 0)
    shown = ["the end" if line is None else repr(clip(line[max(0, same - 40) :], 120)) for line in pair]
    return f"at line {number}\n  reference  {shown[0]}\n  this one   {shown[1]}"


def _compare_reports(ours: Report, theirs: Report, scrubs: tuple[Scrub, Scrub]) -> Check:
    groups: defaultdict[tuple[str, str], list[Difference]] = defaultdict(list)
    for difference in differences(_comparable(ours, scrubs[0]), _comparable(theirs, scrubs[1])):
        groups[path_text(difference.at, any_index=True), difference.kind].append(difference)
    if not groups:
        compared = count(len(theirs.findings), "finding") if theirs.spec.findings else "the reports"
        return Check("parity", "pass", f"{compared} compared")
    query = theirs.spec.findings
    findings = {at for at, _ in query.nodes(theirs.document)} if query else set()
    lines = [_describe(path, group, findings) for (path, _), group in list(groups.items())[:GROUPS_SHOWN]]
    if len(groups) > GROUPS_SHOWN:
        lines.append(f"and {count(len(groups) - GROUPS_SHOWN, 'more path')}")
    if all(kind == "reordered" for _, kind in groups):
        return Check("parity", "warn", "\n".join(lines))
    return Check(
        "parity", "fail", "\n".join(lines), _VOLATILE_HINT * any(kind == "differs" for _, kind in groups)
    )


def _describe(path: str, group: list[Difference], findings: set[Location]) -> str:
    first = group[0]
    depths = {len(at) for at in findings}
    inside = {one.at[:depth] for one in group for depth in depths if depth < len(one.at)} & findings
    if inside:
        share = (
            f"all {len(findings):,}"
            if len(inside) == len(findings)
            else f"{len(inside):,} of {len(findings):,}"
        )
        extent = "the only finding" if len(findings) == 1 else f"{share} findings"
    else:
        extent = count(len(group), "place")
    summary, example = {
        "missing": ("is missing", f"the reference has {brief(first.reference)}"),
        "added": ("is there, unlike in the reference,", f"is {brief(first.subject)}"),
        "differs": (
            "differs",
            f"is {brief(first.subject, 60)}; the reference has {brief(first.reference, 60)}",
        ),
        "reordered": ("is in another order", "has the same items"),
    }[first.kind]
    return f"{path} {summary} in {extent}\n  {path_text(first.at)}  {example}"


def _comparable(report: Report, scrub: Scrub) -> Any:
    """A copy without its volatile values and scratch paths."""
    volatile = {at for query in report.spec.volatile for at, _ in query.nodes(report.document)}

    def copy(value: Any, at: Location) -> Any:
        if at in volatile:
            return None
        if isinstance(value, dict):
            return {
                scrub(key): copy(item, (*at, key))
                for key, item in value.items()
                if (*at, key) not in volatile
            }
        if isinstance(value, list):
            return [copy(item, (*at, index)) for index, item in enumerate(value)]
        return scrub(value).replace("\r\n", "\n") if isinstance(value, str) else value

    return copy(report.document, ())
