"""The history folder: one result a file, each written once under a name of its own.

A name says whose result it is and when it was recorded, so there is no index to merge and no mtime to trust.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.result import ArtifactResult, CaseResult, Check, Result, load_result, worst_of

Kind = Literal["baseline", "run", "canary"]
WINDOW = 30  # results; older files are not opened
_NO_FILE = ArtifactResult(platform="", asset="", checks=())
_NAME = re.compile(r"([\w-]+)\.(\d{8}T\d{12}Z)\.(baseline|run|canary)\.[0-9a-f]+\.json", re.ASCII)


class Series(NamedTuple):
    """The results that share a baseline."""

    suite: str
    platform: str
    env: str

    @property
    def stem(self) -> str:
        """The hash keeps apart names that differ only in case, or in what a file name cannot hold."""
        words = [re.sub(r"[^a-z0-9]+", "-", word.lower())[:24].strip("-") for word in self]
        return "_".join([*words, hashlib.sha256(json.dumps(self).encode()).hexdigest()[:10]])

    def __str__(self) -> str:
        return f"{self.platform} {self.env}"


class StoredFile(NamedTuple):
    stamp: str
    name: str
    kind: str


class Store:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise SuiteError(f"the history {folder} is not a folder", "Name a folder with --history.")
        self.folder = folder
        self._damaged: dict[str, str] = {}  # what is wrong with each file that could not be read
        self._read: dict[str, Result | None] = {}
        self._entries: defaultdict[str, list[StoredFile]] = defaultdict(list)
        if not folder.exists():
            return
        for name in sorted(path.name for path in folder.iterdir()):
            if found := _NAME.fullmatch(name):
                self._entries[found[1]].append(StoredFile(found[2], name, found[3]))
            elif name.endswith(".json") and not name.startswith("."):
                self._adopt(name)

    def entries(self, series: Series) -> list[StoredFile]:
        """Oldest first."""
        return sorted(self._entries[series.stem])

    def read(self, entry: StoredFile) -> Result | None:
        """None for a file that is damaged or too new, which `warnings` then names."""
        if entry.name not in self._read:
            try:
                self._read[entry.name] = load_result(self.folder / entry.name)
            except NoVerdict as error:
                self._read[entry.name] = None
                self._damaged[entry.name] = error.message
        return self._read[entry.name]

    def warnings(self) -> list[Check]:
        return [Check("history", "warn", f"skipped a file: {problem}") for problem in self._damaged.values()]

    def read_baseline(self, entry: StoredFile) -> Result:
        """An older baseline is no substitute: it would judge by a standard that was given up."""
        baseline = self.read(entry)
        if baseline and baseline.artifacts and not baseline.exit_code:
            return baseline
        problem = self._damaged.pop(entry.name, f"{self.folder / entry.name} holds no green result")
        hint = "Restore the file, or pin a new one with: native-smoke baseline"
        raise NoVerdict(f"the baseline cannot be used: {problem}", hint)

    def add(self, series: Series, kind: Kind, result: Result) -> Path:
        """Store the part of the result that ran in the series' environment."""
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%fZ")
        for entry in self._entries[series.stem]:  # later than all, even if another machine's clock ran ahead
            if entry.kind != "copied":
                day, time = entry.stamp.removesuffix("Z").split("T")
                stamp = max(stamp, f"{day}T{int(time) + 1:012}Z")
        name = f"{series.stem}.{stamp}.{kind}.{os.urandom(4).hex()}.json"
        own = [case for case in result.cases if case.env == series.env]
        cases = [structs.replace(case, evidence=None, kept=None) for case in own]
        structs.replace(result, cases=tuple(cases)).save(self.folder / name)
        self._entries[series.stem].append(StoredFile(stamp, name, kind))
        return self.folder / name

    def _adopt(self, name: str) -> None:
        """A result that someone put here under another name, such as that of --json."""
        if (result := self.read(StoredFile("", name, "run"))) and result.command == "run":
            entry = StoredFile("".join(filter(str.isalnum, result.started)), name, "copied")
            for platform, env in {(case.platform, case.env) for case in result.cases}:
                self._entries[Series(result.suite, platform, env).stem].append(entry)


class Record(NamedTuple):
    """One series' part of a result. Variants are left out."""

    result: Result
    file: ArtifactResult
    cases: dict[str, CaseResult]

    @classmethod
    def of(cls, result: Result, series: Series) -> "Record":
        file = next((item for item in result.artifacts if item.platform == series.platform), _NO_FILE)
        cases = {}
        for case in result.cases:
            if case.platform == series.platform and case.env == series.env and case.variant is None:
                cases[case.case] = case
        return cls(result, file, cases)

    def with_file_check(self, new: Check) -> "Record":
        """Each environment has its own baseline, and judges the one file anew. The worst verdict counts."""
        alike = [check for check in self.file.checks if check.check == new.check]
        others = [check for check in self.file.checks if check.check != new.check]
        return self._replace(file=structs.replace(self.file, checks=(*others, worst_of([*alike, new]))))

    def merged(self) -> Result:
        """The whole result, with this part as it now stands."""
        new = {(case.case, case.platform, case.env, case.variant): case for case in self.cases.values()}
        cases = [new.get((old.case, old.platform, old.env, old.variant), old) for old in self.result.cases]
        files = [self.file if old.platform == self.file.platform else old for old in self.result.artifacts]
        return self.result.changed(cases=tuple(cases), artifacts=tuple(files))


class Past(NamedTuple):
    """What a result is compared with."""

    baseline: Record | None = None
    since: Sequence[Record] = ()  # oldest first

    def then(self, record: Record) -> "Past":
        return Past(self.baseline, [*self.since, record][-WINDOW:])


def load_past(store: Store, series: Series) -> Past:
    """Raises NoVerdict if the baseline is damaged."""
    entries = store.entries(series)
    pin = max((entry for entry in entries if entry.kind == "baseline"), default=None)
    baseline = Record.of(store.read_baseline(pin), series) if pin else None
    # A copied result was never compared, or repeats one that was.
    later = [entry for entry in entries if entry.kind != "copied" and (pin is None or entry > pin)]
    results = map(store.read, later[-WINDOW:])
    return Past(baseline, [Record.of(result, series) for result in results if result])
