"""What a build provides, by its image or its metadata files."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import javaproperties
import msgspec
import regex
from msgspec import Struct

from harness.errors import NoVerdict, SuiteError
from harness.graalvm.classfile import PUBLIC, ClassFile, ClassMember, is_platform_class, type_name
from harness.graalvm.classpath import ClassPath, File, folder_files, libraries, project_of
from harness.graalvm.image import NativeImage
from harness.text import saved_text

MODERN_FILE = "reachability-metadata.json"
FIRST_MODERN_JAVA = 23  # GraalVM for an older JDK ignores that file
NEWEST_FORM = 25
_HOME = "META-INF/native-image/"

PROPERTIES = "native-image.properties"
_OLDER_FILES = {
    "Reflection": "reflect-config.json",
    "Resource": "resource-config.json",
    "DynamicProxy": "proxy-config.json",
    "Serialization": "serialization-config.json",
}
_FILE_FLAGS = {f"-H:{name}ConfigurationResources": file for name, file in _OLDER_FILES.items()}
_FILE_FLAGS |= {f"-H:{name}ConfigurationFiles": file for name, file in _OLDER_FILES.items()}
_KINDS = (MODERN_FILE, *_OLDER_FILES.values())


class _Item(Struct, rename="camel"):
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
    serializable: bool = False
    interfaces: list[str] = []
    glob: str = ""
    pattern: str = ""
    bundle: str = ""


class _Patterns(Struct):
    includes: list[_Item] = []
    excludes: list[_Item] = []


class _Sections(Struct):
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
        self._members = {name: set(keys) for name, keys in given.members.items()}
        self.by_name = set(given.by_name)  # the classes and bundles that can be found by name
        self.proxies = list(given.proxies)
        self._resources = given.resources
        self._includes: list[regex.Pattern[str]] = []
        self._excludes: list[regex.Pattern[str]] = []
        self._all_charsets = False
        if not image:
            self._read_all(path.files, _HOME)
            self._read_strays()
            self._find_generators()
        for folder in folders:
            self._read_all({name: [file] for name, file in folder_files(folder)}, "")
        if not image and self.finds_services:  # GraalVM registers the providers by itself
            for name in path.all_providers():
                self._add_type(_Item(name=name, methods=[_Item(name="<init>", parameter_types=[])]))

    @property
    def form(self) -> int:
        """The JDK in whose form new entries are written. With none known, the project's own form."""
        if self.java:
            return self.java
        kinds = set(self.files_read.values()) - {PROPERTIES}
        return NEWEST_FORM if not kinds or MODERN_FILE in kinds else FIRST_MODERN_JAVA - 1

    def holds(self, name: str) -> bool:
        return not self.image or name in self.image.classes

    def is_live(self, owner: ClassFile, method: str) -> bool:
        if not self.image:
            return True
        names = self.image.method_names
        return owner.name in self.image.classes and (not method or method in names or "toString" not in names)

    def has_text(self, text: str) -> bool:
        return not self.image or self.image.holds_text(text)

    def has(self, member: ClassMember) -> bool:
        return member.key in self._members.get(member.owner.name, ())

    def has_resource(self, name: str) -> bool:
        if name in self._resources:
            return True
        return _matches(self._includes, name) and not _matches(self._excludes, name)

    def has_bundle(self, name: str) -> bool:
        name = name.replace("/", ".")
        return name in self.by_name or self.has_resource(name.replace(".", "/") + ".properties")

    @property
    def charsets(self) -> set[str] | None:
        """None stands for all."""
        basic = {"US-ASCII", "ISO-8859-1", "UTF-8", "UTF-16", "UTF-16BE", "UTF-16LE"}
        found = self.image.charsets if self.image else basic
        return None if self._all_charsets or len(found) > 50 else found

    def _find_generators(self) -> None:
        for feature in self.path.subtypes("org.graalvm.nativeimage.hosted.Feature"):
            self.unseen.append(f"the Feature {feature.name}")
        for prefix, framework in libraries()["generators"].items():
            if any(name.startswith(prefix) for name in self.path.users):
                self.unseen.append(framework)

    def _read_strays(self) -> None:
        """A build script may name them, and the jar does not hold that script."""
        for name, files in self.path.files.items():
            kind = posixpath.basename(name)
            if kind in _KINDS and not name.startswith(_HOME) and files[0] not in self.files_read:
                with suppress(SuiteError):  # a template, say
                    self._read(files[0], kind)
                    self.strays.append(name)

    def _read_all(self, files: Mapping[str, list[File]], under: str) -> None:
        for name in [name for name in files if name.startswith(under)]:
            for file in files[name]:
                if posixpath.basename(name) == PROPERTIES:
                    self._read_flags(file, posixpath.dirname(name), files)
                else:
                    self._read(file, posixpath.basename(name))

    def _read(self, file: File, kind: str) -> None:
        if kind not in _KINDS or (kind == MODERN_FILE and self.java and self.java < FIRST_MODERN_JAVA):
            return
        sections = _decode(file, kind)
        for proxy in sections.interfaces:
            if isinstance(proxy, list):
                self.proxies.append(proxy)
            elif self._applies(proxy):
                self.proxies.append(proxy.interfaces)
        for entry in filter(self._applies, sections.reflection):
            self._add_type(entry)
        for entry in filter(self._applies, sections.serialization + sections.types):
            self._add_type(msgspec.structs.replace(entry, serializable=True))
        resources = sections.resources
        if isinstance(resources, _Patterns):
            excludes = filter(self._applies, resources.excludes)
            self._excludes += [_java_pattern(entry.pattern, file) for entry in excludes]
            resources = resources.includes
        for resource in filter(self._applies, resources + sections.globs):
            if resource.bundle:
                self.by_name.add(resource.bundle.replace("/", "."))
            else:
                pattern = resource.pattern or _glob_as_pattern(resource.glob)
                self._includes.append(_java_pattern(pattern, file))
        for bundle in filter(self._applies, sections.bundles):
            self.by_name.add(bundle.name.rpartition(":")[2].replace("/", "."))
        self.files_read[file] = kind

    def _applies(self, entry: _Item) -> bool:
        name = entry.condition and (
            entry.condition.get("typeReachable") or entry.condition.get("typeReached")
        )
        if not name or not isinstance(name, str) or is_platform_class(name):
            return True
        if self.image:
            return name in self.image.classes
        if name in self.path.classes:
            return name not in self.path.unused
        return project_of(name) in self._absent_projects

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
        for found in self.path.hierarchy(name):
            members = _selected(entry, found, is_inherited=found.name != name)
            self._members.setdefault(found.name, set()).update(member.key for member in members)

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
                self._all_charsets = True
            elif flag == "-H:-UseServiceLoaderFeature":
                self.finds_services = False
            elif flag in _FILE_FLAGS:
                for name in value.split(","):
                    if posixpath.normpath(name) not in files:
                        self.unseen.append(f"{flag}={name}")
                    for found in files.get(posixpath.normpath(name), []):
                        self._read(found, _FILE_FLAGS[flag])
            elif flag in ("--features", "-H:Features", "-H:Preserve", "-H:ConfigurationFileDirectories"):
                self.unseen.append(argument)


def _selected(entry: _Item, found: ClassFile, *, is_inherited: bool) -> Iterator[ClassMember]:
    """The members that an entry makes usable. To name a type, or to query its members, is not enough."""
    for member in found.fields + found.methods:
        if member.is_field:
            declared, public = entry.all_declared_fields or entry.serializable, entry.all_public_fields
        elif not member.name.startswith("<"):
            declared, public = entry.all_declared_methods, entry.all_public_methods
        elif member.name == "<init>" and not is_inherited:
            declared, public = entry.all_declared_constructors, entry.all_public_constructors
        else:
            continue
        if (declared and not is_inherited) or (public and member.flags & PUBLIC):
            yield member
    if is_inherited:
        return
    yield from filter(None, (found.member(field.name) for field in entry.fields))
    wanted = set()
    for named in entry.methods:
        if named.parameter_types is None:
            wanted.add(named.name)
        else:
            parameters = ",".join(map(type_name, named.parameter_types))
            wanted.add(f"{named.name}({parameters})")
    yield from (method for method in found.methods if method.name in wanted or method.key in wanted)


def _decode(file: File, kind: str) -> _Sections:
    try:
        document = json.loads(saved_text(file.read()))
        if kind in ("reflect-config.json", "proxy-config.json"):
            document = {"reflection" if kind == "reflect-config.json" else "interfaces": document}
        elif kind == "serialization-config.json" and isinstance(document, list):
            document = {"types": document}
        return msgspec.convert(document, _Sections)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SuiteError(f"{file.origin} is not valid metadata: {error}") from None


def _glob_as_pattern(glob: str) -> str:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    pieces = re.findall(r"(?s)\*\*/?|\\?.", glob)
    return "".join(wildcards.get(piece) or _escaped(piece[-1]) for piece in pieces)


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
