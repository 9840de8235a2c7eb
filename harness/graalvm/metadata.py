"""What a build provides, by its image or its metadata files."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import javaproperties
import msgspec
import regex
from msgspec.structs import asdict, replace

from harness.errors import NoVerdict, SuiteError
from harness.graalvm.classfile import ClassMember, Flag, type_name
from harness.graalvm.classpath import ClassPath, File, folder_files, is_platform_class, libraries, project_of
from harness.graalvm.image import NativeImage
from harness.text import saved_text

MODERN_FILE = "reachability-metadata.json"
FIRST_MODERN_JAVA = 23  # GraalVM for an older JDK ignores that file,
BACKPORT = 21  # but for this one from 21.0.6 on
NEWEST_FORM = 25
_HOME = "META-INF/native-image/"
PROPERTIES = "native-image.properties"
_OLDER_FILES = {
    "Reflection": "reflect-config.json",
    "Resource": "resource-config.json",
    "DynamicProxy": "proxy-config.json",
    "Serialization": "serialization-config.json",
}
_FILE_FLAG = re.compile(f"-H:({'|'.join(_OLDER_FILES)})Configuration(?:Resources|Files)")
_KINDS = (MODERN_FILE, *_OLDER_FILES.values())


class _Item(msgspec.Struct, rename="camel"):
    """An item of any list in any of the files. Each kind uses some of these keys."""

    condition: dict[str, Any] | None = None
    name: str = ""
    type: str | dict[str, Any] = ""  # a proxy or a lambda is an object
    methods: list["_Item"] = []
    fields: list["_Item"] = []
    parameter_types: list[str] | None = None
    all_declared_constructors: bool = False
    all_declared_methods: bool = False
    all_declared_fields: bool = False
    all_public_constructors: bool = False
    all_public_methods: bool = False
    all_public_fields: bool = False
    queried_methods: list["_Item"] = []
    query_all_declared_constructors: bool = False
    query_all_declared_methods: bool = False
    query_all_public_constructors: bool = False
    query_all_public_methods: bool = False
    serializable: bool = False
    unsafe_allocated: bool = False
    interfaces: list[str] = []
    glob: str = ""
    pattern: str = ""
    bundle: str = ""


class _Patterns(msgspec.Struct):
    includes: list[_Item] = []
    excludes: list[_Item] = []


class _Sections(msgspec.Struct):
    """The modern file. Each older one is some of its sections, or the list of one."""

    reflection: list[_Item] = []
    serialization: list[_Item] = []
    types: list[_Item] = []
    interfaces: list[list[str] | _Item] = []
    resources: list[_Item] | _Patterns = []
    globs: list[_Item] = []
    bundles: list[_Item] = []


class NativeBuild:
    def __init__(
        self, path: ClassPath, image: NativeImage | None, folders: Sequence[Path], java: int | None
    ) -> None:
        """An image's own tables replace the jar's metadata. That of `folders` adds to either."""
        self.path, self.image = path, image
        self.java = java or (image.java if image else None)
        self.unseen: list[str] = []  # what else may add metadata to this build
        self.finds_services = True
        self.files_read: dict[File, str] = {}  # and the kind of each
        self.strays: list[str] = []  # files that GraalVM reads only if a flag names them
        given = image or NativeImage(set())
        self._members = defaultdict(set, {name: set(keys) for name, keys in given.members.items()})
        self._listed = defaultdict(set, {name: set(keys) for name, keys in given.listed.items()})
        self.by_name = set(given.by_name)  # the classes and bundles that can be found by name
        self.proxies = list(given.proxies)
        self._includes: list[regex.Pattern[str]] = []
        self._excludes: list[regex.Pattern[str]] = []
        basic = {"US-ASCII", "ISO-8859-1", "UTF-8", "UTF-16", "UTF-16BE", "UTF-16LE"}
        self.charsets = given.charsets or basic  # none stands for all
        if not image:
            self._read_jar()
        for folder in folders:
            self._read_all({name: [file] for name, file in folder_files(folder)}, "")
        if not image and self.finds_services:  # GraalVM registers the providers by itself
            for name in path.providers():
                self._add_type(_Item(name=name, methods=[_Item(name="<init>", parameter_types=[])]))

    @property
    def form(self) -> int:
        """The JDK in whose form new entries are written. With none known, the project's own form."""
        is_older = not self.is_modern and set(self.files_read.values()) - {PROPERTIES}
        return self.java or (FIRST_MODERN_JAVA - 1 if is_older else NEWEST_FORM)

    @property
    def is_modern(self) -> bool:
        return MODERN_FILE in self.files_read.values()

    def holds(self, name: str) -> bool:
        return not self.image or name in self.image.classes

    def is_live(self, method: ClassMember) -> bool:
        names = self.image.method_names if self.image else set()
        return self.holds(method.owner.name) and (method.name in names or "toString" not in names)

    def has_text(self, text: str) -> bool:
        return not self.image or self.image.holds_text(text)

    def has(self, member: ClassMember) -> bool:
        return member.key in self._members[member.owner.name]

    def lists(self, member: ClassMember) -> bool:
        """Whether reflection sees it and its annotations, though it may not be able to use it."""
        return self.has(member) or member.key in self._listed[member.owner.name]

    def has_resource(self, name: str) -> bool:
        is_in_image = self.image is not None and name in self.image.resources
        return is_in_image or (_matches(self._includes, name) and not _matches(self._excludes, name))

    def _read_jar(self) -> None:
        self._read_all(self.path.files, _HOME)
        for name, files in self.path.files.items():  # a build script, which is not here, may name these
            kind = posixpath.basename(name)
            if kind in _KINDS and not name.startswith(_HOME) and files[0] not in self.files_read:
                with suppress(SuiteError):  # a template, say
                    self._read(files[0], kind)
                    self.strays.append(name)
        for feature in self.path.subtypes("org.graalvm.nativeimage.hosted.Feature"):
            self.unseen.append(f"the Feature {feature.name}")
        for prefix, framework in libraries()["generators"].items():
            if any(name.startswith(prefix) for name in self.path.users):
                self.unseen.append(framework)

    def _read_all(self, files: Mapping[str, list[File]], under: str) -> None:
        for name in files:
            if not name.startswith(under):
                continue
            for file in files[name]:
                if posixpath.basename(name) == PROPERTIES:
                    self._read_flags(file, posixpath.dirname(name), files)
                else:
                    self._read(file, posixpath.basename(name))

    def _read(self, file: File, kind: str) -> None:
        is_too_old = self.java and self.java < FIRST_MODERN_JAVA and self.java != BACKPORT
        if kind not in _KINDS or (kind == MODERN_FILE and is_too_old):
            return
        sections = _decode(file, kind)
        proxies = [_Item(interfaces=one) if isinstance(one, list) else one for one in sections.interfaces]
        self.proxies += [proxy.interfaces for proxy in proxies if self._applies(proxy)]
        serialized = [replace(entry, serializable=True) for entry in sections.serialization + sections.types]
        for entry in filter(self._applies, sections.reflection + serialized):
            self._add_type(entry)
        if isinstance(resources := sections.resources, _Patterns):
            excludes = filter(self._applies, resources.excludes)
            self._excludes += [_java_pattern(entry.pattern, file) for entry in excludes]
            resources = resources.includes
        for resource in filter(self._applies, resources + sections.globs):
            if resource.bundle:
                self.by_name.add(resource.bundle.replace("/", "."))
            else:
                self._includes.append(_java_pattern(resource.pattern or _from_glob(resource.glob), file))
        for bundle in filter(self._applies, sections.bundles):
            self.by_name.add(bundle.name.rpartition(":")[2].replace("/", "."))
        self.files_read[file] = kind

    def _applies(self, entry: _Item) -> bool:
        condition = entry.condition or {}
        name = condition.get("typeReachable") or condition.get("typeReached")
        if not name or not isinstance(name, str) or is_platform_class(name):
            return True
        if self.image:
            return name in self.image.classes
        is_here = name in self.path.classes
        return name not in self.path.unused if is_here else project_of(name) in self._absent_projects

    @cached_property
    def _absent_projects(self) -> set[str]:
        """The libraries that were left off the class path."""
        return set(map(project_of, self.path.users)) - set(map(project_of, self.path.classes))

    def _add_type(self, entry: _Item) -> None:
        if isinstance(entry.type, dict):
            self.proxies.append(entry.type.get("proxy", []))
            return
        name = type_name(entry.type or entry.name)
        self.by_name.add(name)
        flags = {f"-{flag}" for flag, value in asdict(entry).items() if value is True}
        used = flags | _keys(entry.methods) | {field.name for field in entry.fields}
        queried = {flag.replace("query_", "") for flag in flags} | _keys(entry.queried_methods)
        for found in self.path.hierarchy(name):
            for member in found.members:
                selectors = _selectors(member, is_inherited=found.name != name)
                if selectors & used:
                    self._members[found.name].add(member.key)
                # "type" lists every member. With no GraalVM named, that is trusted only of constructors.
                elif selectors & queried or (selectors and entry.type and (self.java or "<" in member.name)):
                    self._listed[found.name].add(member.key)
        if entry.unsafe_allocated:
            self._members[name].add("unsafeAllocated")

    def _read_flags(self, file: File, folder: str, files: Mapping[str, list[File]]) -> None:
        try:
            arguments = javaproperties.loads(saved_text(file.read(), "replace")).get("Args", "")
        except ValueError as error:
            raise SuiteError(f"{file.origin} is not a properties file: {error}") from None
        self.files_read[file] = PROPERTIES
        for argument in arguments.replace("${.}", folder or ".").split():
            flag, _, value = argument.partition("=")
            if flag == "-H:IncludeResources":
                self._includes.append(_java_pattern(value, file))
            elif flag == "-H:ExcludeResources":
                self._excludes.append(_java_pattern(value, file))
            elif flag == "-H:IncludeResourceBundles":
                self.by_name.update(value.replace("/", ".").split(","))
            elif flag == "-H:+AddAllCharsets":
                self.charsets = set()
            elif flag == "-H:-UseServiceLoaderFeature":
                self.finds_services = False
            elif names_files := _FILE_FLAG.fullmatch(flag):
                for name in value.split(","):
                    if posixpath.normpath(name) not in files:
                        self.unseen.append(f"{flag}={name}")
                    for found in files.get(posixpath.normpath(name), []):
                        self._read(found, _OLDER_FILES[names_files[1]])
            elif flag in ("--features", "-H:Features", "-H:Preserve", "-H:ConfigurationFileDirectories"):
                self.unseen.append(argument)


def _selectors(member: ClassMember, *, is_inherited: bool) -> set[str]:
    """The flags and the names by which an entry can mean a member."""
    kind = "fields" if member.is_field else "constructors" if member.name == "<init>" else "methods"
    public = {f"-all_public_{kind}"} if member.flags & Flag.PUBLIC else set()
    if is_inherited:
        return public - {"-all_public_constructors"}
    other = "-serializable" if member.is_field else f"{member.name}(*)"
    return public | {f"-all_declared_{kind}", member.key, other}


def _keys(methods: list[_Item]) -> set[str]:
    """With no parameters named, an entry means each method of its name."""
    named = [(one.name, ["*"] if one.parameter_types is None else one.parameter_types) for one in methods]
    return {f"{name}({','.join(map(type_name, parameters))})" for name, parameters in named}


def _decode(file: File, kind: str) -> _Sections:
    try:
        document = json.loads(saved_text(file.read()))
        if section := {"reflect-config.json": "reflection", "proxy-config.json": "interfaces"}.get(kind):
            document = {section: document}
        elif kind == "serialization-config.json" and isinstance(document, list):
            document = {"types": document}
        return msgspec.convert(document, _Sections)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SuiteError(f"{file.origin} is not valid metadata: {error}") from None


def _from_glob(glob: str) -> str:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    return re.sub(r"(?s)\*\*/?|\\?.", lambda piece: wildcards.get(piece[0]) or _escaped(piece[0][-1]), glob)


def _escaped(text: str) -> str:
    return re.escape(text).replace(":", r"\:")


def _java_pattern(pattern: str, file: File) -> regex.Pattern[str]:
    text = re.sub(r"^[\w.-]+:", "", pattern)  # a module's name
    text = re.sub(r"(?s)\\Q(.*?)(?:\\E|\Z)|\\.", lambda m: m[0] if m[1] is None else _escaped(m[1]), text)
    try:
        if re.search(r"\{\d{4}|\}\)*\{", text):  # such repeats are unrolled, at great cost
            raise ValueError("it repeats too often")
        return regex.compile(text)
    except (regex.error, ValueError, RecursionError) as error:
        raise SuiteError(f"{file.origin} has a pattern that cannot be read: {pattern!r}: {error}") from None


def _matches(patterns: Iterable[regex.Pattern[str]], name: str) -> bool:
    try:
        return any(pattern.fullmatch(name, timeout=2) for pattern in patterns)
    except TimeoutError:
        raise NoVerdict(f"a pattern in the metadata takes too long to match {name}") from None
