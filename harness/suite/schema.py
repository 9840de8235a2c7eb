"""A report's JSON Schema: read from local files only, and vetted so that every part of it can fail."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import jsonschema_rs

from harness.errors import SuiteError
from harness.suite.toml_file import read_text
from harness.text import clip, nearest

if TYPE_CHECKING:
    from jsonschema.protocols import Validator
    from referencing import Registry

_ANNOTATIONS = """$schema $comment title description default examples deprecated readOnly writeOnly
    definitions $defs contentEncoding contentMediaType contentSchema
    example discriminator markdownDescription enumDescriptions deprecationMessage tsType"""
_ALWAYS = """$ref type enum format multipleOf maximum minimum exclusiveMaximum exclusiveMinimum maxLength
    minLength pattern items maxItems minItems uniqueItems maxProperties minProperties required properties
    patternProperties additionalProperties allOf anyOf oneOf not"""
_SINCE_6 = "$id const contains propertyNames"
_SINCE_7 = f"{_SINCE_6} if then else"
_SINCE_2019 = f"""{_SINCE_7} $anchor $vocabulary dependentRequired dependentSchemas maxContains minContains
    unevaluatedItems unevaluatedProperties"""
_ONLY_2019 = "additionalItems $recursiveRef $recursiveAnchor"

SAMPLED = "x-sampled"  # marks a field whose rules are known only from a sample
DEFAULT_DRAFT = "json-schema.org/draft/2020-12/schema"
_OWN_KEYWORDS = {
    "json-schema.org/draft-04/schema": "id additionalItems dependencies",
    "json-schema.org/draft-06/schema": f"{_SINCE_6} additionalItems dependencies",
    "json-schema.org/draft-07/schema": f"{_SINCE_7} additionalItems dependencies",
    "json-schema.org/draft/2019-09/schema": f"{_SINCE_2019} {_ONLY_2019}",
    DEFAULT_DRAFT: f"{_SINCE_2019} prefixItems $dynamicRef $dynamicAnchor",
}
KEYWORDS = {
    draft: frozenset(f"{_ANNOTATIONS} {_ALWAYS} {own}".split()) for draft, own in _OWN_KEYWORDS.items()
}

_HOLD_SCHEMAS_BY_NAME = {
    "properties",
    "patternProperties",
    "definitions",
    "$defs",
    "dependencies",
    "dependentSchemas",
}
_HOLD_SCHEMAS = {
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "not",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
    "then",
    "else",
}


def draft_of(uri: str) -> str:
    return uri.removeprefix("https://").removeprefix("http://").removesuffix("#")


def ignored_keyword(schema: dict[str, Any], draft: str) -> str | None:
    """Says which keyword a validator would pass over, because of what stands beside it."""
    if "if" not in schema and (branches := schema.keys() & {"then", "else"}):
        return f"{min(branches)!r} without 'if'"
    if "$ref" in schema and "$anchor" not in KEYWORDS[draft]:  # drafts 4 to 7
        # Generators often repeat the target's type beside a $ref.
        harmless = {*_ANNOTATIONS.split(), "$ref", "$id", "id", "type"}
        if beside := (schema.keys() & KEYWORDS[draft]) - harmless:
            return f"{min(beside)!r} beside '$ref' in {draft}"
    return None


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The schemas directly inside one, each with its relative pointer."""
    for keyword, value in schema.items():
        children: list[tuple[str, Any]] = []
        if keyword in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            children = [(f"{keyword}/{name}", child) for name, child in value.items()]
        elif keyword in _HOLD_SCHEMAS and isinstance(value, list):
            children = [(f"{keyword}/{index}", child) for index, child in enumerate(value)]
        elif keyword in _HOLD_SCHEMAS:
            children = [(keyword, value)]
        for pointer, child in children:
            if isinstance(child, dict):
                yield pointer, child


class ReportSchema:
    """jsonschema-rs accepts a valid report quickly; jsonschema, slow to import and to run, explains."""

    def __init__(self, path: Path, *, sampled: bool = True) -> None:
        self.path = path
        self._sampled = sampled
        self.uri = path.absolute().as_uri()
        self.files: list[Path] = []  # that it is made of
        self.texts: list[str] = []
        self._documents: dict[str, Any] = {}
        self._paths: dict[int, Path] = {}  # of each document, by its identity
        self._vetted: set[int] = set()
        self._formats: set[str] = set()
        self.root = self._read(path, self.uri, DEFAULT_DRAFT)
        try:
            self.fast = jsonschema_rs.validator_for(
                self.root,
                base_uri=self.uri,
                retriever=self._local_document,
                validate_formats=True,
                ignore_unknown_formats=False,
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = "/".join(map(str, getattr(error, "instance_path", ())))
            raise SuiteError(f"{path}: #/{place}: {clip(str(error).splitlines()[0], 300)}") from None

    @cached_property
    def relaxed(self) -> "ReportSchema":
        """For input unlike the sample that the schema was inferred from."""
        if self._sampled and any(SAMPLED in text for text in self.texts):
            return ReportSchema(self.path, sampled=False)
        return self

    @cached_property
    def registry(self) -> "Registry[Any]":
        from referencing import Registry, Resource
        from referencing.jsonschema import DRAFT202012

        draft = DRAFT202012.detect(self.root)
        return Registry().with_resources(
            (uri, Resource.from_contents(document, draft)) for uri, document in self._documents.items()
        )

    @cached_property
    def explainer(self) -> "Validator":
        import jsonschema

        formats = jsonschema.FormatChecker(formats=())
        for name in self._formats:
            formats.checks(name)(_format_check(name))
        draft = jsonschema.validators.validator_for(self.root, default=jsonschema.Draft202012Validator)
        return draft({"$ref": self.base}, registry=self.registry, format_checker=formats)

    @property
    def base(self) -> str:
        return _own_uri(self.root, self.uri)

    def _local_document(self, uri: str) -> Any:
        if uri not in self._documents:
            raise LookupError("$ref reaches local files only; save a copy beside the schema")
        return self._documents[uri]

    def _read(self, path: Path, uri: str, draft: str) -> Any:
        text = read_text(path)
        self.files.append(path)
        self.texts.append(text)
        try:
            document = json.loads(text, object_pairs_hook=_refuse_repeats)
        except (ValueError, RecursionError) as error:
            raise SuiteError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(document, dict | bool):
            raise SuiteError(f"{path} is not a JSON Schema: it must hold an object")
        self._documents[uri] = self._documents[_own_uri(document, uri)] = document
        self._paths[id(document)] = path
        if isinstance(document, dict):
            self._vet(document, path, "#", uri, draft)
            if not self._sampled:
                _relax(document)
        return document

    def _vet(self, schema: dict[str, Any], path: Path, pointer: str, base: str, draft: str) -> None:
        self._vetted.add(id(schema))
        draft = draft_of(str(schema.get("$schema", draft)))
        if draft not in KEYWORDS:
            raise SuiteError(f"{path}: {pointer}: unknown $schema", "Use draft 4, 6, 7, 2019-09 or 2020-12.")
        for keyword in schema.keys() - KEYWORDS[draft]:
            if not keyword.startswith("x-"):
                raise SuiteError(
                    f"{path}: {pointer}: {keyword!r} is no keyword of {draft}, so it would check nothing",
                    f"{nearest(keyword, KEYWORDS[draft])} Keywords of your own must start with x-.",
                )
        if ignored := ignored_keyword(schema, draft):
            hint = "Remove it, or give it what it needs: an if, or a place of its own under allOf."
            raise SuiteError(f"{path}: {pointer}: {ignored} would check nothing", hint)
        if isinstance(name := schema.get("format"), str) and name not in self._formats:
            self._vet_format(name, f"{path}: {pointer}", draft)
        base = _own_uri(schema, base)
        if isinstance(reference := schema.get("$ref"), str):
            self._follow(urldefrag(reference).url, path, base, draft)
            self._vet_under_own_keyword(reference, base, draft)
        for step, child in subschemas(schema):
            self._vet(child, path, f"{pointer}/{step}", base, draft)

    def _vet_under_own_keyword(self, reference: str, base: str, draft: str) -> None:
        """What stands under an x- keyword is free, until a $ref makes a schema of it."""
        relative, pointer = urldefrag(reference)
        uri = urljoin(base, relative)
        if "/x-" not in pointer or uri not in self._documents:
            return
        document = self._documents[uri]
        target = _at_pointer(document, pointer)
        if isinstance(target, dict) and id(target) not in self._vetted:
            self._vet(target, self._paths[id(document)], f"#{pointer}", uri, document.get("$schema", draft))

    def _vet_format(self, name: str, place: str, draft: str) -> None:
        try:
            jsonschema_rs.validator_for(
                {"$schema": f"http://{draft}", "format": name},
                validate_formats=True,
                ignore_unknown_formats=False,
                offline=True,
            )
        except ValueError:
            raise SuiteError(
                f"{place}: the format {name!r} cannot be checked in {draft}",
                "Correct it, or use a pattern or a range instead.",
            ) from None
        self._formats.add(name)

    def _follow(self, reference: str, path: Path, base: str, draft: str) -> None:
        """A relative $ref names a file beside this one, even under an $id that looks like a web address."""
        uri = urljoin(base, reference)
        if reference and not urlsplit(reference).scheme and uri not in self._documents:
            neighbour = path.parent / unquote(reference)
            if neighbour.is_file():  # otherwise it may name an $id further on
                self._read(neighbour, uri, draft)


def _relax(schema: dict[str, Any]) -> None:
    """Lets each field that is marked as sampled be absent, null or empty."""
    for name, field in schema.get("properties", {}).items():
        if not isinstance(field, dict) or field.get(SAMPLED) is not True:
            continue
        if name in schema.get("required", ()):
            schema["required"].remove(name)
        field.pop("minLength", None)
        field.pop("minItems", None)
        if "type" in field:
            types = field["type"] if isinstance(field["type"], list) else [field["type"]]
            field["type"] = sorted({*types, "null"})
    if schema.get("required") == []:  # draft 4 forbids an empty list
        del schema["required"]
    for _, child in subschemas(schema):
        _relax(child)


def _own_uri(schema: Any, base: str) -> str:
    identifier = schema.get("$id", schema.get("id")) if isinstance(schema, dict) else None
    return urldefrag(urljoin(base, identifier)).url if isinstance(identifier, str) else base


def _at_pointer(value: Any, pointer: str) -> Any:
    """None if nothing is there, which the validator then reports."""
    try:
        for step in unquote(pointer).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            value = value[int(name)] if isinstance(value, list) else value[name]
    except (LookupError, TypeError, ValueError):
        return None
    return value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is repeated, so its first value would be lost")
        table[key] = value
    return table


def _format_check(name: str) -> Callable[[object], bool]:
    """Both validators judge a format with the same code, so they cannot disagree on one."""
    validator = jsonschema_rs.validator_for({"format": name}, validate_formats=True)

    def is_valid(value: object) -> bool:
        if not isinstance(value, str):
            return True
        return validator.is_valid(value.encode(errors="replace").decode())  # Rust cannot hold a surrogate

    return is_valid
