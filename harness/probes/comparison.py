"""Two runs of one case side by side: which of their outputs differ by more than healthy runs do.

`parity` fails every such mismatch, and `same-result` one in which something was lost.
"""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from harness.judge import masks, snapshots
from harness.judge.attempt import Attempt
from harness.judge.binary_content import archive_listing, outline_of
from harness.judge.json_diff import comparable, json_with_masks_of
from harness.judge.outcome import StepRun, report_bytes
from harness.judge.side_effects import changed_paths, file_matches, files_of, has_changed, pair_names
from harness.record.circumstances import Circumstances
from harness.record.masking import snapshot_of
from harness.text import decoded
from harness.tree import Entry

FILE = "./"  # begins the name of a file of the copy, which may be called stdout too

Reruns = Callable[[], Sequence[Attempt]]  # further runs of the reference, made when they are first needed


class Tolerance(NamedTuple):
    """What may differ, besides scratch paths, what the case's snapshots mask and what moves in a rerun."""

    versions: Sequence[str] = ()  # two releases rightly name different ones
    form: bool = False  # colours, line ends, and how an archive is packed


class Mismatch(NamedTuple):
    name: str
    found: str
    reference: str
    expected: str  # the reference with its masks, which `found` does not fit
    varies: bool  # the reference's own runs differ

    @property
    def is_binary(self) -> bool:
        return "\0" in self.found or "\0" in self.reference


Judge = Callable[[Mismatch], str | None]  # the problem in words, or None where there is none


class StepOutputs:
    """What a step put out, by name: "stdout", "stderr", "report", "report-file", and FILE with a path."""

    def __init__(self, run: StepRun, tolerance: Tolerance) -> None:
        self.run, self._tolerance = run, tolerance
        seen = run.seen
        self._stored = files_of(run.case.files_after() or {})
        self._paths = pair_names(self._stored, run)
        names = {path: name for name, path in self._paths.items()}  # a name in after/ may have masks
        self.files = {FILE + names.get(path, path): entry for path, entry in seen.after.items()}
        # Setup, such as `git add`, need not leave the same bytes twice, so only what has changed counts.
        changed = [path for path in names if has_changed(path, run)]
        changed += changed_paths(run.start, seen.after, run.case.table.may_write)
        self.changed = {FILE + names.get(path, path) for path in changed}
        streams = {"stdout": seen.stdout, "stderr": seen.stderr, "report-file": seen.report_file}
        if run.report:
            streams["report"] = report_bytes(run.report.spec, seen)
        self.entries = self.files | {name: Entry(data or b"") for name, data in streams.items()}

    @cached_property
    def document(self) -> Any:
        """The report, without its volatile values."""
        assert self.run.report
        document, volatile = self.run.report.document, self.run.report.spec.volatile
        return comparable(document, lambda text: self._spelt(text.replace("\r\n", "\n")), volatile)

    def text(self, name: str) -> str:
        data = self.entries[name].data
        if name == "report":
            document = json_with_masks_of(json.loads(self._stored_text(name) or "null"), self.document)
            return decoded(json.dumps(document, indent=0, ensure_ascii=False).encode(errors="replace"))
        text = data.decode(errors="surrogateescape")  # bytes that are no text must still differ
        if self._tolerance.form and "\0" not in text:
            text = masks.plain_stream(decoded(data))
        elif self.run.seen.windows and "\0" not in text and name not in self.files:
            text = text.replace("\r\n", "\n")
        return self._spelt(text)

    def listing(self, name: str) -> str:
        """Of an archive's members. Empty for anything else."""
        return self._spelt(archive_listing(self.entries[name].data) or "")

    def snapshot(self, name: str) -> str:
        """The case's own, as a source of masks for `text`."""
        body = snapshots.split_heading(self._stored_text(name))[1]
        return "" if name == "report" else masks.plain_stream(masks.with_codes(body))

    def fits_masks(self, name: str) -> bool:
        """The case has a snapshot of it with masks, and it matches that."""
        stored, stored_name = self._stored_text(name), name.removeprefix(FILE)
        if "{~" not in stored:
            return False
        if name not in self.files:
            return not snapshots.snapshot_diff(name, stored, self.run)
        path = self._paths.get(stored_name, stored_name)
        return file_matches(self._stored[stored_name], self.files[name], path, self.run)

    def _stored_text(self, name: str) -> str:
        if name in self.files:
            return decoded(self._stored.get(name.removeprefix(FILE), Entry()).data)
        snapshot = self.run.step.snapshots.get(name)
        return snapshot.text if snapshot else ""

    def _spelt(self, text: str) -> str:
        text = masks.Spelling(self.run.seen).of_output(text)
        for version in sorted(self._tolerance.versions, key=len, reverse=True):
            text = text.replace(version, "{version}")
        return text


class StepComparison:
    """Of the step with that index, in our attempt and in the reference's."""

    def __init__(self, ours: Attempt, theirs: Attempt, step: int, reruns: Reruns, allowed: Tolerance) -> None:
        self.ours = StepOutputs(ours.runs[step], allowed)
        self.theirs = StepOutputs(theirs.runs[step], allowed)
        self._step, self._reruns, self._tolerance = step, reruns, allowed
        self._circumstances = Circumstances(self.theirs.run.case, self.theirs.run.start)

    @cached_property
    def reruns(self) -> list[StepOutputs]:
        return [StepOutputs(attempt.runs[self._step], self._tolerance) for attempt in self._reruns()]

    def streams(self) -> list[str]:
        """The report stands for the stream that carries it, and for any other that repeats it."""
        ours, theirs = self.ours, self.theirs
        table = ours.run.step.table
        if table.background:  # what a server logs depends on when it is stopped
            return []
        names = ["stdout"] if table.protocol else ["stdout", "stderr"]
        if ours.run.seen.report_file is not None or theirs.run.seen.report_file is not None:
            names.append("report-file")
        if not (ours.run.report and theirs.run.report):
            return names
        reports = ours.entries["report"], theirs.entries["report"]
        return ["report", *(name for name in names if (ours.entries[name], theirs.entries[name]) != reports)]

    def files(self) -> list[str]:
        """Those that either side wrote or removed, and folders too. A side may lack one."""
        return sorted(self.ours.changed | self.theirs.changed)

    def agree(self, name: str) -> bool:
        """Byte for byte, or within the case's own masks."""
        if self.ours.entries[name].data == self.theirs.entries[name].data:
            return True
        return self.ours.fits_masks(name) and self.theirs.fits_masks(name)

    def problem(self, name: str, judge: Judge, *, rerun: bool = True) -> str | None:
        """Of an output that both sides have. The reference is run again only once `judge` finds one."""
        mismatch = None if self.agree(name) else self._mismatch(name, [self.theirs])
        problem = mismatch and judge(mismatch)
        if problem and rerun:
            reruns = [one for one in self.reruns if name in one.entries]
            mismatch = self._mismatch(name, [self.theirs, *reruns])
            problem = mismatch and judge(mismatch)
        return problem

    def _mismatch(self, name: str, references: Sequence[StepOutputs]) -> Mismatch | None:
        """None if ours fits the snapshot that would be recorded from the references."""
        found, texts = self.ours.text(name), [one.text(name) for one in references]
        if found == texts[0]:
            return None
        mismatch = Mismatch(name, found, texts[0], texts[0], varies=len(set(texts)) > 1)
        if mismatch.is_binary:
            if not (mismatch.varies or self._tolerance.form):
                return mismatch
            texts = [one.listing(name) for one in references]
            if not texts[0]:
                return None if mismatch.varies and self.has_same_outline(name, references) else mismatch
            found = self.ours.listing(name) or "no archive"
        expected = texts[0]
        if len(expected) <= masks.MAX_SNAPSHOT:
            expected = snapshot_of(texts, self._circumstances, self.theirs.snapshot(name))
        if masks.matches(expected, found):
            return None
        return Mismatch(name, found, texts[0], expected, varies=len(set(texts)) > 1)

    def has_same_outline(self, name: str, references: Sequence[StepOutputs]) -> bool:
        """Ours has their size and their format."""
        outline = outline_of([one.entries[name].data for one in references])
        return snapshots.file_content(self.ours.entries[name].data, self.ours.run.seen).matches(outline)
