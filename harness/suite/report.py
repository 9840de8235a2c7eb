"""Compiles a `[report]` table into queries, with its preset and a case's changes applied."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, Struct, structs

from harness.query import Query, query
from harness.suite.model import ReportTable
from harness.suite.toml_file import BadKey, at_key, read_toml

if TYPE_CHECKING:
    from harness.suite.schema import ReportSchema

SARIF = read_toml(Path(__file__).with_name("sarif.toml"))
PARENT_KEY = "@key"  # with path_is_key, a parent is read as an object that holds its key under this name
# A key, and the one that it makes no sense without. Each comes after what it needs.
_NEEDS = {
    "parent": "findings",
    "path_is_key": "parent",
    "severity": "findings",
    "severities": "severity",
    "evidence": "findings",
    "path": "evidence",
    "line": "path",
    "snippet": "path",
}
_QUERIES = ("findings", "errors", "parent", "severity", "evidence", "path", "line", "snippet")


class ReportSpec(Struct, frozen=True, kw_only=True):
    schema: "ReportSchema | None" = None
    is_sarif: bool = False
    is_implied: bool = False  # nobody described it, so a field may be {}
    sampled: bool = True
    origin: str = "stdout"
    format: str = "json"
    findings: Query | None = None
    errors: Query | None = None
    parent: Query | None = None
    path_is_key: bool = False
    severity: Query | None = None
    severities: tuple[str, ...] = ()
    evidence: Query | None = None
    path: Query | None = None
    line: Query | None = None
    snippet: Query | None = None
    snippet_context: bool = False
    first_line: int = 1
    optional: frozenset[str] = frozenset()
    allow_empty: tuple[Query, ...] = ()
    volatile: tuple[Query, ...] = ()
    tripwire: bool = True


class ReportReader:
    """Builds the suite's spec and each case's, reading every schema file once."""

    def __init__(self) -> None:
        self.schemas: dict[Path, ReportSchema] = {}

    def read(self, table: ReportTable, folder: Path, inherited: ReportSpec | None = None) -> ReportSpec:
        own = {key: value for key, value in structs.asdict(table).items() if value is not UNSET}
        if inherited and "tripwire" in own:
            raise BadKey("report.tripwire", "belongs in smoke.toml")
        if own.get("path_is_key"):
            own["path"] = f"$['{PARENT_KEY}']"
        blank = ReportSpec()
        values = structs.asdict(inherited or blank)
        for key, value in _with_preset(own, inherited).items():
            unset = value is False and not isinstance(getattr(blank, key), bool)
            with at_key(f"report.{key}"):
                values[key] = getattr(blank, key) if unset else self._compile(key, value, folder)
        if own.get("path") and not values["evidence"] and "evidence" not in own and values["findings"]:
            values["evidence"] = query("$")  # a finding is its own location
        for key, needed in _NEEDS.items():
            if values[key] and not values[needed]:
                if own.get(key):
                    raise BadKey(f"report.{key}", f"needs the {needed!r} query, which is absent")
                values[key] = getattr(blank, key)
        return ReportSpec(**values)

    def _compile(self, key: str, value: Any, folder: Path) -> Any:
        if key == "schema":
            return self._schema(folder / value)
        if key in _QUERIES:
            return query(value)
        if key in ("allow_empty", "volatile"):
            return tuple(map(query, value))
        if key == "severities":
            return tuple(map(str, value))
        return frozenset(value) if key == "optional" else value

    def _schema(self, path: Path) -> "ReportSchema":
        from harness.suite.schema import ReportSchema

        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        path = path.resolve()
        if path.is_relative_to(Path.cwd()):  # shorter in messages
            path = path.relative_to(Path.cwd())
        if path not in self.schemas:
            self.schemas[path] = ReportSchema(path)
        return self.schemas[path]


def _with_preset(own: dict[str, Any], inherited: ReportSpec | None) -> dict[str, Any]:
    """A table's own keys, over those of its preset."""
    keys = dict(own)
    preset = keys.pop("preset", None)
    allowed = SARIF["allow_empty"] if preset else []
    if preset is None and inherited:
        allowed = [allow.text for allow in inherited.allow_empty if allow.text in SARIF["allow_empty"]]
    if own.get("allow_empty"):  # it adds to the preset's, whether this table or the suite's names the preset
        keys["allow_empty"] = allowed + own["allow_empty"]
    if preset is not None:
        return (SARIF if preset else {}) | keys | {"is_sarif": bool(preset)}
    if own.get("findings") == SARIF["findings"]:  # SARIF, with the queries written out
        return {"is_sarif": True, "errors": SARIF["errors"]} | keys
    return keys
