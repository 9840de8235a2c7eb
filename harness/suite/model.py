"""The tables of `smoke.toml` and `case.toml`, key for key. Their JSON Schemas are generated from these."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from harness.platforms import Target, cpu_arch, parse_platform

HOST = "host"


def _doc(description: str) -> Meta:
    return Meta(description=description)


Name = Annotated[str, Meta(min_length=1)]
Word = Annotated[str, Meta(pattern=r"^[^\x00]*$")]  # no system can pass a NUL to a program
Command = Annotated[tuple[Word, ...], Meta(min_length=1)]
Names = Annotated[list[str], Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400, description="Seconds; stretched under emulation")]
Severities = Annotated[list[str | int], Meta(min_length=1)]
Dotted = Annotated[str, Meta(pattern=r"^[0-9]+(\.[0-9]+)*$")]
Releases = Annotated[str, Meta(min_length=1, description='A filter such as ">=0.3.1,<2"')]
Size = Annotated[str | int, _doc('A size such as "80 MB" or "256 MiB", or a number of bytes')]
_FACT = "(present|absent|folder|changed|[0-7]{3,4}|not world-writable)"
FileFacts = Annotated[str, Meta(pattern=f"^{_FACT}(, {_FACT})*$")]
Off = Literal[False]


class Table(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class ReleaseTable(Table, frozen=True, kw_only=True):
    """Where the release comes from, and how it is verified."""

    source: Annotated[Name, _doc("github:OWNER/REPO, npm:NAME, npm, pypi:NAME, a URL, or a folder")]
    tag: Annotated[Name, _doc("The release to test; --release overrides it")] = "latest"
    checksums: Annotated[str | Off | None, _doc("The checksum file; false accepts unverified files")] = None
    also: Annotated[list[str], _doc("Further assets that must exist; names or globs")] = []


class PlatformTable(Table, frozen=True, kw_only=True):
    """One platform's file, and what is promised of it."""

    asset: Annotated[Name, _doc("A name or glob that matches exactly one asset")]
    binary: Annotated[Name | None, _doc("The program inside an archive; a name or glob")] = None
    sha256: Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$", description="Pins the asset")] | None = None
    copies: Annotated[list[str], _doc("Other assets that must hold the very same program")] = []
    releases: Releases | None = None
    runner: Annotated[Name | None, _doc("The CI runner's label")] = None
    command: Annotated[Command | None, _doc("Replaces [run]'s command")] = None
    min_glibc: Annotated[Dotted | None, _doc("The oldest glibc that it runs on")] = None
    min_macos: Annotated[Dotted | None, _doc("The oldest macOS that it runs on")] = None
    min_cpu: Annotated[str | None, _doc("The oldest processor that it runs on, such as x86-64-v2")] = None
    libraries: Annotated[list[str] | None, _doc("All that it may need beyond the system's own")] = None
    max_size: Size | None = None
    static: Annotated[bool, _doc("It needs no loader and no library (Linux)")] = False
    inspect_only: Annotated[bool, _doc("No runner can run it, so its file is only inspected")] = False


class Platform(PlatformTable, frozen=True, kw_only=True):
    name: str

    @property
    def target(self) -> Target:
        return parse_platform(self.name)


class InstallTable(Table, frozen=True, kw_only=True, rename={"further": "with"}):
    """Install the package with pip or npm. {binary} is then the installed command."""

    command: Annotated[
        str, Meta(pattern=r"^[^/\\\x00.][^/\\\x00]*$"), _doc("A command that it installs, or node or python")
    ]
    package: Annotated[Name | None, _doc("The launcher, where the source is a folder of npm tarballs")] = None
    further: Annotated[list[Name], _doc("Further packages from the registry, such as peers")] = []
    scripts: Annotated[bool, _doc("Run install scripts, and build dependencies that have no wheel")] = False


class VersionTable(Table, frozen=True, kw_only=True):
    """How the binary is asked for its version. Without this table the version is not checked."""

    args: tuple[str, ...] = ("--version",)
    expect: Annotated[Name, _doc("Sought on both streams as a whole token")] = "{version}"
    or_later: Annotated[bool, _doc("Without --release, a later version than the suite's only warns")] = False
    exit_code: int = 0


class RunTable(Table, frozen=True, kw_only=True):
    """Defaults for every case."""

    command: Annotated[Command, _doc("Every case's args follow it")] = ("{binary}",)
    args: list[Word] = []
    timeout: Seconds = 30
    env: dict[str, Word] = {}
    pass_env: Annotated[list[str], _doc("The caller's variables that the binary may see")] = []
    network: Annotated[bool, _doc("Variants and explore may reach the network")] = False
    max_output: Size = "256 MiB"
    variants: Annotated[list[str] | None, _doc("Those that --variants tries; default all")] = None


class ReportTable(Table, frozen=True, kw_only=True, rename={"origin": "from"}):
    """How to read the report. In a case it is merged over the suite's, and false unsets a key."""

    schema: Annotated[Name | Off | UnsetType, _doc("A JSON Schema file")] = UNSET
    sampled: Annotated[bool | UnsetType, _doc("false lets x-sampled fields be absent or empty")] = UNSET
    origin: Literal["stdout", "stderr", "file"] | UnsetType = UNSET
    format: Literal["json", "jsonl"] | UnsetType = UNSET
    preset: Annotated[Literal["sarif"] | Off | UnsetType, _doc("Fills in the queries")] = UNSET
    findings: Annotated[str | Off | UnsetType, _doc("JSONPath from the report")] = UNSET
    errors: Annotated[str | Off | UnsetType, _doc("JSONPath to the tool's own failures")] = UNSET
    parent: Annotated[str | Off | UnsetType, _doc("JSONPath to what holds findings and their path")] = UNSET
    path_is_key: Annotated[bool | UnsetType, _doc("The path is the parent's key")] = UNSET
    severity: Annotated[str | Off | UnsetType, _doc("JSONPath from a finding")] = UNSET
    severities: Annotated[Severities | Off | UnsetType, _doc("Lowest first")] = UNSET
    evidence: Annotated[str | Off | UnsetType, _doc("JSONPath from a finding to its locations")] = UNSET
    path: Annotated[str | Off | UnsetType, _doc("JSONPath from a location, or its finding")] = UNSET
    line: Annotated[str | Off | UnsetType, _doc("JSONPath from a location, or its finding")] = UNSET
    snippet: Annotated[str | Off | UnsetType, _doc("JSONPath from a location, or its finding")] = UNSET
    snippet_context: Annotated[bool | UnsetType, _doc("A snippet may begin above the cited line")] = UNSET
    first_line: Annotated[Literal[0, 1] | UnsetType, _doc("0 for tools that count from zero")] = UNSET
    optional: Annotated[
        list[Literal["findings", "errors", "severity", "location", "path", "line", "snippet"]]
        | Off
        | UnsetType,
        _doc("May be absent, and is checked where present"),
    ] = UNSET
    allow_empty: Annotated[list[str] | Off | UnsetType, _doc("Queries for where {} is legitimate")] = UNSET
    volatile: Annotated[list[str] | Off | UnsetType, _doc("Ignored when two reports are compared")] = UNSET
    tripwire: Annotated[bool | UnsetType, _doc("false: no case has to expect a finding")] = UNSET


class EnvironmentTable(Table, frozen=True, kw_only=True):
    """A container or an emulated processor to run the cases in."""

    image: Name | None = None
    user: Annotated[int | str | None, _doc("The user to run as; it need not exist in the image")] = None
    read_only: bool = False
    noexec_tmp: bool = False
    memory: Size | None = None
    cpu: Annotated[str | None, _doc("An emulated processor, such as x86-64-v2")] = None
    platforms: Annotated[Names | None, _doc("Default: every Linux platform that it can apply to")] = None


class Environment(EnvironmentTable, frozen=True, kw_only=True):
    name: str

    def can_apply_to(self, target: Target) -> bool:
        if self.name == HOST:
            return True
        if self.cpu:
            return target.os == "linux" and target.arch == cpu_arch(self.cpu)
        return target.os in ("linux", "jvm")

    def applies_to(self, platform: Platform) -> bool:
        if self.platforms is not None:
            return platform.name in self.platforms
        return self.name == HOST or (platform.target.os == "linux" and self.can_apply_to(platform.target))


class ExploreTable(Table, frozen=True, kw_only=True):
    """What `explore` tries."""

    skip: Annotated[list[Name], _doc('Globs such as "--color" or "--format=x*"')] = []
    add: Annotated[list[Name], _doc('Options to try as well, as typed, such as "--level 9"')] = []
    help: Annotated[Command, _doc("The args that make the tool list its options")] = ("--help",)
    budget: (
        Annotated[int, Meta(ge=1, description="At most this many runs, however long they take")] | None
    ) = None
    corpus: Annotated[list[Name] | Name, _doc("Folders, pypi:NAME or npm:NAME, with files to run it on")] = []


class HistoryTable(Table, frozen=True, kw_only=True):
    fail_on: Annotated[list[Literal["time", "memory", "size"]], _doc("Otherwise drift only warns")] = []


class Waiver(Table, frozen=True, kw_only=True):
    """Something that an audit finds missing, which is shown and not red. It must match."""

    missing: Annotated[Name, _doc("The type or resource as the audit names it; a name or glob")]
    reason: Name
    releases: Releases | None = None
    platforms: Names | None = None


class AuditTable(Table, frozen=True, kw_only=True):
    """With this table the gate audits each native file against the jvm one."""

    packages: Annotated[list[Name], _doc("The application's packages; default: by its main class")] = []
    waive: list[Waiver] = []


class SuiteFile(Table, frozen=True, kw_only=True):
    """A native-smoke suite."""

    name: Name | None = None
    cases: Annotated[str, _doc("The folder that holds the case folders")] = "."
    reference: Annotated[str | None, _doc("The platform that parity compares with")] = None
    release: ReleaseTable
    platforms: Annotated[dict[str, PlatformTable], Meta(min_length=1)]
    install: InstallTable | None = None
    version: VersionTable | None = None
    run: RunTable = RunTable()
    report: ReportTable | None = None
    environments: dict[str, EnvironmentTable] = {}
    history: HistoryTable = HistoryTable()
    explore: ExploreTable = ExploreTable()
    audit: AuditTable | None = None


class FindingTable(Table, frozen=True, kw_only=True):
    """One finding that the report must hold."""

    severity: str | int | None = None
    where: Annotated[dict[str, Any], _doc("A field or a query, and its value")] = {}
    at: Annotated[list[str] | None, _doc("Exactly these places, as PATH:LINE or PATH")] = None
    at_least: Annotated[list[str], _doc("These places, and maybe others")] = []
    min_locations: Annotated[int, Meta(ge=1, description="Distinct paths and lines")] | None = None


class ExpectTable(Table, frozen=True, kw_only=True):
    """Anything else about the report."""

    query: str
    equals: Annotated[Any, _doc("Every match equals this, and there is one at least")] = UNSET
    count: Annotated[int, Meta(ge=0)] | None = None


class KnownIssue(Table, frozen=True, kw_only=True):
    """A failure that is shown and not red. It fails once it passes, or if it fails in another way."""

    reason: Name
    step: Annotated[int, Meta(ge=1, description="The step that fails, in a case with [[step]]")] | None = None
    check: Annotated[str | None, _doc("The check that fails first")] = None
    matches: Annotated[Name | None, _doc("A regular expression, sought in that check's message")] = None
    also: Annotated[list[str], _doc("Further checks that the same cause trips")] = []
    releases: Releases | None = None
    platforms: Names | None = None
    environments: Names | None = None
    variants: Annotated[Names | None, _doc("The issue shows in these variants, not in the case")] = None


class Surroundings(Table, frozen=True, kw_only=True):
    """How a case differs from an ordinary run. A saved variant uses it."""

    unset_env: Annotated[list[str], _doc("Variables to take away, such as HOME")] = []
    parent_folder: Annotated[str, Meta(pattern=r"^(?!\.\.?$)[^/\\\x00]*$"), _doc("Holds the copy")] = ""
    slow_reader: Annotated[bool, _doc("Read the output slowly, so that the pipe fills")] = False
    closed_stdout: Annotated[bool, _doc("Nobody reads the last step's stdout, as after `| head`")] = False
    page_size: Annotated[Literal[16384, 65536] | None, _doc("Emulate these pages; linux-arm64 only")] = None


class RequestTable(Table, frozen=True, kw_only=True):
    """One request to a server, after the handshake."""

    method: Name
    params: dict[str, Any] | list[Any] | None = None
    error: Annotated[bool, _doc("The reply must be an error, which then stands for its result")] = False


class StepTable(Table, frozen=True, kw_only=True):
    """One run, and what to expect of it."""

    description: str = ""
    command: Annotated[Command | None, _doc("Another program, in place of [run]'s command")] = None
    args: list[Word] | None = None
    stdin: str = ""
    env: dict[str, Word] = {}
    timeout: Seconds | None = None
    exit_code: int = 0
    background: Annotated[bool, _doc("It runs until the case ends. {port} is a free port for it")] = False
    ready: Annotated[Name | None, _doc("A pattern for its output. Default: {port} accepts")] = None
    http: Annotated[str | None, _doc('A request to {port}, such as "GET /health"; stdin is its body')] = None
    headers: dict[str, str] = {}
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    protocol: Annotated[Literal["lsp", "mcp"] | None, _doc("It is a server on stdin and stdout")] = None
    request: list[RequestTable] = []
    report: Annotated[ReportTable | bool, _doc("false: this run prints no report")] = True
    stdout_matches: str | None = None
    stderr_matches: str | None = None
    stdout_file: Annotated[Name | None, _doc("The text that stdout must equal")] = None
    stderr_file: Annotated[Name | None, _doc("The text that stderr must equal")] = None
    report_file: Annotated[Name | None, _doc("The JSON that the report must equal")] = None
    errors: Annotated[int, Meta(ge=0, description="How many errors of its own the report lists")] = 0
    other_findings: Annotated[bool, _doc("Findings beyond those listed are allowed")] = False
    forbid: Annotated[
        list[Literal["error-lines", "placeholders", "negative-positions"]], _doc("Signs of a broken build")
    ] = []
    skip: Annotated[dict[str, Name], _doc("A check, and why it is skipped")] = {}
    finding: list[FindingTable] = []
    expect: list[ExpectTable] = []


class CaseFile(StepTable, frozen=True, kw_only=True):
    """A native-smoke case."""

    step: Annotated[list[StepTable], _doc("Several runs, in order, in one copy")] = []
    setup: Annotated[list[Command], _doc("Commands to run first, in the copy")] = []
    surroundings: Surroundings = Surroundings()
    variants: list[str] | None = None
    platforms: Names | None = None
    environments: Names | None = None
    releases: Releases | None = None
    may_write: Annotated[list[str], _doc("Globs for what the binary may change in the copy")] = []
    files: Annotated[dict[str, FileFacts], _doc("What the copy must end with, beyond what after/ holds")] = {}
    allow_flaky: bool = False
    known_issue: KnownIssue | None = None
