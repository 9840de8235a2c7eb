"""The result of a run, as `--json` stores it. Format 1: fields may be added, never changed."""

import os
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, structs

from harness import __version__
from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError, as_smoke_error
from harness.files import write_whole
from harness.platforms import this_machine
from harness.redaction import redacted
from harness.text import printable

FORMAT = 1
_QUOTING = ("message", "hint", "evidence", "cause", "variant", "rerun")  # fields with the binary's words
Verdict = Literal["pass", "fail", "warn", "flaky", "known", "skipped", "error"]
WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "flaky", "known", "warn", "pass", "skipped")
EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "error": 3}


class Check(Struct, frozen=True):
    check: str
    verdict: Verdict
    message: str = ""  # what was seen, and where
    hint: str = ""  # the likely cause and the next step
    step: int | None = None  # from 1, in a case of several steps

    @property
    def blocks(self) -> bool:
        """It keeps a run from being green."""
        return self.verdict in ("fail", "error")

    @property
    def title(self) -> str:
        return f"step {self.step} {self.check}" if self.step else self.check

    @classmethod
    def from_error(cls, error: SmokeError, name: str) -> "Check":
        if isinstance(error, BrokenRelease):
            return cls(error.check, "fail", error.message, error.hint)
        return cls(name, "error", error.message, error.hint)


class Run(Struct, frozen=True):
    exit_code: int | None
    seconds: float
    peak_memory: int | None = None  # bytes; None where it could not be measured
    passed: bool = True


class SourceFile(Struct, frozen=True):
    """A fixture file, or its start."""

    path: str
    text: str
    cited: list[int] = []  # lines that the report cites
    expected: list[int] = []  # lines that the case expects


class Evidence(Struct, frozen=True):
    """What a reader needs to understand a failure without the machine. Long texts are cut."""

    command: list[str]
    stdout: str = ""
    stderr: str = ""
    report_file: str | None = None
    sources: list[SourceFile] = []


class CaseResult(Struct, frozen=True, kw_only=True):
    case: str
    platform: str
    env: str
    variant: str | None = None
    emulated: bool = False
    verdict: Verdict
    runs: tuple[Run, ...] = ()
    checks: tuple[Check, ...]
    description: str = ""
    case_sha256: str = ""
    allow_flaky: bool = False
    evidence: Evidence | None = None
    rerun: str = ""
    cause: str = ""  # derived runs that share one are shown as one problem
    kept: str | None = None  # the scratch folder, with --keep-temp

    @property
    def is_red(self) -> bool:
        return self.verdict == "fail" or (self.verdict == "flaky" and not self.allow_flaky)

    @property
    def blocks(self) -> bool:
        return self.is_red or self.verdict == "error"

    @property
    def title(self) -> str:
        return f"{self.case} [{self.variant}]" if self.variant else self.case


class ArtifactResult(Struct, frozen=True, kw_only=True):
    platform: str
    asset: str
    sha256: str | None = None  # of the asset; None if it could not be fetched
    checks: tuple[Check, ...]
    size: int | None = None  # of the binary, unpacked
    facts: dict[str, Any] = {}  # read from the binary's header
    installed: dict[str, str] = {}  # the sha256 of each package that was installed to run it, by file name

    def plus(self, *checks: Check) -> Self:
        return structs.replace(self, checks=(*self.checks, *checks))


class Result(Struct, frozen=True, kw_only=True):
    format: int
    harness: str
    started: str
    machine: dict[str, Any]
    verdict: Literal["pass", "warn", "fail", "error"]
    command: str = "run"
    suite: str
    suite_sha256: str
    source: str
    release: str | None
    artifacts: tuple[ArtifactResult, ...]
    cases: tuple[CaseResult, ...]
    checks: tuple[Check, ...] = ()  # about the run as a whole

    @classmethod
    def begin(cls, command: str, suite: str, suite_sha256: str, source: str) -> "Result":
        """An empty result, which has no verdict."""
        return cls(
            format=FORMAT,
            harness=__version__,
            started=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            machine=_describe_machine(),
            verdict="error",
            command=command,
            suite=suite,
            suite_sha256=suite_sha256,
            source=source,
            release=None,
            artifacts=(),
            cases=(),
        )

    def changed(self, **parts: Any) -> Self:
        """A copy with these parts, and the verdict that follows from them."""
        copy = structs.replace(self, **parts)
        return structs.replace(copy, verdict=copy.derived_verdict())

    def plus(self, *checks: Check) -> Self:
        return self.changed(checks=(*self.checks, *checks))

    def derived_verdict(self) -> Literal["pass", "warn", "fail", "error"]:
        verdicts = {check.verdict for check in [*self.checks, *self.file_checks]}
        verdicts |= {case.verdict for case in self.cases}
        if "fail" in verdicts or any(case.is_red for case in self.cases):
            return "fail"
        if "error" in verdicts or verdicts <= {"skipped"}:
            return "error"
        return "warn" if verdicts & {"warn", "flaky", "known"} else "pass"

    @property
    def file_checks(self) -> list[Check]:
        checks: list[Check] = []
        for artifact in self.artifacts:
            checks += artifact.checks
        return checks

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def save(self, path: Path) -> None:
        encoded = msgspec.json.encode(_encodable(msgspec.to_builtins(self)))
        write_whole(path, msgspec.json.format(encoded) + b"\n")


def worst_of(checks: Iterable[Check]) -> Check:
    """The first of those with the worst verdict. Nothing checked is `skipped`, never `pass`."""
    return min(checks, key=lambda check: WORST_FIRST.index(check.verdict), default=Check("", "skipped"))


def verdict_of(checks: Iterable[Check]) -> Verdict:
    return worst_of(checks).verdict


@contextmanager
def recorded_in(checks: list[Check], name: str) -> Iterator[list[Check]]:
    """What goes wrong becomes a check, so that exits 1 and 3 leave a result too. SuiteError gets out."""
    try:
        yield checks
    except SuiteError:
        raise
    except Exception as error:
        checks.append(Check.from_error(as_smoke_error(error), name))


def load_result(path: Path) -> Result:
    """Raises NoVerdict, naming the file, if it is unreadable, damaged or of a newer format."""
    try:
        stored = msgspec.json.decode(path.read_bytes())
        if isinstance(stored, dict) and stored.get("format", FORMAT) != FORMAT:
            raise NoVerdict(
                f"{path} is a result of format {stored['format']!r}, and this release reads {FORMAT}",
                "Upgrade native-smoke.",
            )
        return msgspec.convert(stored, Result)
    except OSError as error:
        raise NoVerdict(f"cannot read the result {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise NoVerdict(f"{path} is not a whole result file: {error}") from error


def _encodable(value: Any, is_quoted: bool = False) -> Any:
    """A report or a file name may hold lone surrogates, which UTF-8 cannot store. Secrets go too."""
    if isinstance(value, str):
        if is_quoted:
            value = redacted(value)
        return value if value.isascii() else printable(value)
    if isinstance(value, dict):
        return {key: _encodable(item, is_quoted or key in _QUOTING) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item, is_quoted) for item in value]
    return value


def _describe_machine() -> dict[str, Any]:
    here = this_machine()
    return {
        "os": here.os,
        "arch": here.arch,
        "cpu": _processor_name(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
    }


def _processor_name() -> str:
    if this_machine().os != "linux":
        return platform.processor()
    with Path("/proc/cpuinfo").open(errors="replace") as lines:
        named = (line for line in lines if line.startswith(("model name", "CPU part")))
        return next(named, "").partition(":")[2].strip()
