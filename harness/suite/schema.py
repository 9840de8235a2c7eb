"""A report's JSON Schema: read from local files only, and vetted so that every part of it can fail."""

import json
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import jsonschema_rs

from harness.errors import SuiteError
from harness.query import members, refuse_repeats
from harness.suite.toml_file import read_text, read_toml
from harness.text import clip, nearest

if TYPE_CHECKING:
    from jsonschema.protocols import Validator
    from referencing import Registry

SAMPLED = "x-sampled"  # marks a field whose rules are known only from a sample
_DEFAULT_DRAFT = "json-schema.org/draft/2020-12/schema"
_KEYWORDS = read_toml(Path(__file__).with_name("schema_keywords.toml"))


class ReportSchema:
    """jsonschema-rs accepts a valid report quickly; jsonschema, slow to import and to run, explains."""

    def __init__(self, path: Path, *, sampled: bool = True) -> None:
        self.path = path
        self._sampled = sampled
        self.files: list[Path] = []  # that it is made of
        self.texts: list[str] = []
        self._documents: dict[str, Any] = {}
        self._places: dict[int, tuple[Path, str]] = {}  # each vetted part's file and base URI, by identity
        uri = path.absolute().as_uri()
        self.root = self._read(path, uri, _DEFAULT_DRAFT)
        self.base = _own_uri(self.root, uri)
        try:
            self.fast = jsonschema_rs.validator_for(
                self.root,
                base_uri=uri,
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

        # Both validators judge a format with the same code, so they cannot disagree on one.
        formats = jsonschema.FormatChecker(formats=())
        for name in jsonschema_rs.known_formats(jsonschema_rs.Draft202012):
            validator = jsonschema_rs.validator_for({"format": name}, validate_formats=True)
            formats.checks(name)(partial(_has_format, validator))
        draft = jsonschema.validators.validator_for(self.root, default=jsonschema.Draft202012Validator)
        return draft({"$ref": self.base}, registry=self.registry, format_checker=formats)

    def referenced_by(self, part: dict[str, Any]) -> Any:
        """What a part's $ref points at, or True, which allows anything, if that cannot be found."""
        from referencing.exceptions import Unresolvable

        try:
            return self.registry.resolver(self._places[id(part)][1]).lookup(part["$ref"]).contents
        except (KeyError, Unresolvable):
            return True

    def _local_document(self, uri: str) -> Any:
        if uri not in self._documents:
            raise LookupError("$ref reaches local files only; save a copy beside the schema")
        return self._documents[uri]

    def _read(self, path: Path, uri: str, draft: str) -> Any:
        text = read_text(path)
        self.files.append(path)
        self.texts.append(text)
        try:
            document = json.loads(text, object_pairs_hook=refuse_repeats)
        except (ValueError, RecursionError) as error:
            raise SuiteError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(document, dict | bool):
            raise SuiteError(f"{path} is not a JSON Schema: it must hold an object")
        self._documents[uri] = self._documents[_own_uri(document, uri)] = document
        self._vet(document, path, "#", uri, draft)
        return document

    def _vet(self, part: Any, path: Path, pointer: str, base: str, draft: str) -> None:
        """The one walk over a part, all inside it, and all that it refers to."""
        if not isinstance(part, dict) or id(part) in self._places:
            return
        base = _own_uri(part, base)
        self._places[id(part)] = path, base
        draft = str(part.get("$schema", draft)).rpartition("://")[2].removesuffix("#")
        _refuse_what_checks_nothing(part, draft, f"{path}: {pointer}")
        if not self._sampled:
            _relax(part)
        if isinstance(reference := part.get("$ref"), str):
            self._follow(reference, path, base, draft)
        for step, child in _subschemas(part):
            self._vet(child, path, f"{pointer}/{step}", base, draft)

    def _follow(self, reference: str, path: Path, base: str, draft: str) -> None:
        """A relative $ref names a file beside this one, even under an $id that looks like a web address."""
        name, pointer = urldefrag(reference)
        uri = urljoin(base, name)
        if name and not urlsplit(name).scheme and uri not in self._documents:
            neighbour = path.parent / unquote(name)
            if neighbour.is_file():  # otherwise it may name an $id further on
                self._read(neighbour, uri, draft)
        # What stands under an x- keyword is free, until a $ref makes a schema of it.
        if pointer.startswith("/") and "/x-" in pointer and isinstance(self._documents.get(uri), dict):
            from jsonpath.pointer import resolve

            document = self._documents[uri]
            target = resolve(pointer, document, default=None, unicode_escape=False, uri_decode=True)
            file, _ = self._places[id(document)]
            self._vet(target, file, f"#{pointer}", uri, document.get("$schema", draft))


def _refuse_what_checks_nothing(part: dict[str, Any], draft: str, place: str) -> None:
    if draft not in _KEYWORDS["drafts"]:
        raise SuiteError(f"{place}: unknown $schema", "Use draft 4, 6, 7, 2019-09 or 2020-12.")
    own = _KEYWORDS["drafts"][draft]
    keywords = {*_KEYWORDS["annotations"], *_KEYWORDS["in_every_draft"], *own["keywords"]}
    for keyword in part.keys() - keywords:
        if not keyword.startswith("x-"):
            raise SuiteError(
                f"{place}: {keyword!r} is no keyword of {draft}, so it would check nothing",
                f"{nearest(keyword, keywords)} Keywords of your own must start with x-.",
            )
    if "if" not in part and (branches := part.keys() & {"then", "else"}):
        raise SuiteError(f"{place}: {min(branches)!r} without 'if' would check nothing", "Add an if.")
    # Generators often repeat the target's type beside a $ref.
    rules = (part.keys() & keywords) - {*_KEYWORDS["annotations"], "$ref", "$id", "id", "type"}
    if rules and "$ref" in part and "$anchor" not in keywords:  # drafts 4 to 7
        problem = f"{min(rules)!r} beside '$ref' in {draft} would check nothing"
        raise SuiteError(f"{place}: {problem}", "Give it a place of its own under allOf.")
    draft_number = getattr(jsonschema_rs, own["name"])
    if "format" in part and part["format"] not in jsonschema_rs.known_formats(draft_number):
        problem = f"the format {part['format']!r} cannot be checked in {draft}"
        raise SuiteError(f"{place}: {problem}", "Correct it, or use a pattern or a range instead.")


def _subschemas(part: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The schemas directly inside one, each with its relative pointer."""
    for keyword, value in part.items():
        if keyword in _KEYWORDS["hold_schemas"] and isinstance(value, dict):
            yield keyword, value
        elif keyword in _KEYWORDS["hold_schemas"] or keyword in _KEYWORDS["hold_schemas_by_name"]:
            for key, child in members(value):
                yield f"{keyword}/{key}", child


def _relax(part: dict[str, Any]) -> None:
    """Lets each of its fields that is marked as sampled be absent, null or empty."""
    for name, field in part.get("properties", {}).items():
        if not isinstance(field, dict) or field.get(SAMPLED) is not True:
            continue
        if name in part.get("required", ()):
            part["required"].remove(name)
        field.pop("minLength", None)
        field.pop("minItems", None)
        if "type" in field:
            types = field["type"] if isinstance(field["type"], list) else [field["type"]]
            field["type"] = sorted({*types, "null"})
    if part.get("required") == []:  # draft 4 forbids an empty list
        del part["required"]


def _own_uri(part: Any, base: str) -> str:
    identifier = part.get("$id", part.get("id")) if isinstance(part, dict) else None
    return urldefrag(urljoin(base, identifier)).url if isinstance(identifier, str) else base


def _has_format(validator: Any, value: object) -> bool:
    """Rust cannot hold a surrogate, so that is replaced."""
    return not isinstance(value, str) or validator.is_valid(value.encode(errors="replace").decode())
