"""The classes and files of a jar or class path, and which of them are the application's."""

import io
import os
import re
import tomllib
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, product
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from harness.errors import NoVerdict, SuiteError
from harness.graalvm.classfile import ClassFile, ClassMember
from harness.text import decoded, format_size

MAX_JAR = 1_000_000_000
MAX_ENTRIES = 300_000
MAX_UNPACKED = 1_000_000_000  # of all classes and nested jars
MAX_FILE = 32_000_000  # of one class or metadata file

_CLASS_FILE = re.compile(r"(?:META-INF/versions/(\d{1,4})/)?([^-.]+)\.class")
_MOVED = re.compile(r"(.+)\.(com\.(fasterxml|google)|org\.(apache|slf4j))\.")
_NESTED_JARS = ("BOOT-INF/lib", "WEB-INF/lib")
_PLATFORM = ("java.", "javax.", "jdk.", "sun.", "com.sun.", "apple.", "org.graalvm.", "com.oracle.svm.")
_DOMAINS = ("com.", "org.", "net.", "io.", "javax.", "jakarta.")
_Listing = Iterator[tuple[str, "File"]]  # by each file's name
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


@cache
def libraries() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("libraries.toml").read_text("utf-8"))


@dataclass(eq=False)
class File:
    origin: str
    size: int
    load: Callable[[], bytes]

    def read(self, limit: int = MAX_FILE) -> bytes:
        if self.size > limit:
            raise NoVerdict(f"{self.origin} is over the limit of {format_size(limit)} for one file")
        try:
            return self.load()
        except _ZIP_FAULTS as fault:
            raise NoVerdict(f"{self.origin} is damaged: {fault}", "Build or download it again.") from None


def split_class_path(text: str) -> list[Path]:
    """As `java -cp` reads it, with `lib/*` for the jars of a folder."""
    if Path(text).exists():
        return [Path(text)]
    paths = []
    for entry in filter(None, text.split(os.pathsep)):
        path = Path(entry)
        found = sorted(path.parent.glob("*.[jJ][aA][rR]")) if path.name == "*" else [path]
        if not found or not found[0].exists():
            raise SuiteError(f"{entry} does not exist, or names no jar")
        paths += found
    if not paths:
        raise SuiteError("the class path is empty")
    return paths


def folder_files(folder: Path) -> _Listing:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            if (path := Path(parent, name)).is_file():
                file = File(str(path), path.stat().st_size, path.read_bytes)
                yield path.relative_to(folder).as_posix(), file


@contextmanager
def open_class_path(paths: Sequence[Path], packages: Sequence[str] = ()) -> Iterator["ClassPath"]:
    with ExitStack() as stack:
        yield ClassPath(paths, packages, stack)


class ClassPath:
    def __init__(self, paths: Sequence[Path], packages: Sequence[str], stack: ExitStack) -> None:
        self.name = paths[0].name
        self.classes: dict[str, ClassFile] = {}
        self.files: dict[str, list[File]] = {}  # all but classes, in the order of the path
        self.users: defaultdict[str, list[ClassFile]] = defaultdict(list)
        self.main_class = ""
        self.supertypes = cache(self._supertypes)
        self._children: defaultdict[str, list[str]] = defaultdict(list)
        self._stack = stack
        self._entries = self._unpacked = 0
        self._own: set[str] = set()  # the classes of the first jar, and of folders

        pending = {path.resolve(): path for path in paths}
        queue = list(pending.values())
        for path in queue:
            is_first = not self.classes and not self.main_class
            manifest = _manifest(self._add(self._open(path), own=path.is_dir() or path == queue[0]))
            if is_first:
                self.main_class = manifest.get("Start-Class") or manifest.get("Main-Class", "")
            for link in manifest.get("Class-Path", "").split():
                linked = path.parent / unquote(link)
                if os.path.isfile(linked) and pending.setdefault(linked.resolve(), linked) is linked:  # noqa: PTH113
                    queue.append(linked)
        if not self.classes:
            raise SuiteError(f"{self.name} holds no classes", "Name the jar that the image is built from.")
        self.packages = tuple(name.rstrip(".*") + "." for name in packages)
        if packages and not self.application:
            raise SuiteError(f"{self.name} has no class in {' or '.join(packages)}")

    def _open(self, path: Path) -> _Listing:
        if path.is_dir():
            return folder_files(path)
        if not path.is_file():
            raise SuiteError(f"{path} is not a jar or a folder")
        if path.stat().st_size > MAX_JAR:
            raise NoVerdict(f"{path.name} is over the limit of {format_size(MAX_JAR)} for a jar")
        return self._open_jar(self._stack.enter_context(path.open("rb")), path.name)

    def _open_jar(self, source: IO[bytes], label: str) -> _Listing:
        # Counted first, as zipfile would read any number of entries into memory, whatever the jar states.
        blocks = iter(partial(source.read, 1 << 22), b"")
        self._check_limits(self._entries + sum(block.count(b"PK\x01\x02") for block in blocks))
        try:
            jar = self._stack.enter_context(zipfile.ZipFile(source))
        except _ZIP_FAULTS as fault:
            hint = "The jar comes first, then the native image."
            raise NoVerdict(f"{label} is not a jar, or is damaged: {fault}", hint) from None
        for entry in jar.infolist():
            if not entry.filename.endswith("/"):
                name = entry.filename.removeprefix("BOOT-INF/classes/").removeprefix("WEB-INF/classes/")
                yield name, File(f"{name} in {label}", entry.file_size, partial(_unzip, jar, entry))

    def _add(self, listing: _Listing, *, own: bool, nested: bool = False) -> dict[str, File]:
        classes: dict[str, tuple[int, File]] = {}
        files: dict[str, File] = {}
        jars = []
        for name, file in listing:
            if found := _CLASS_FILE.fullmatch(name):
                if (version := int(found[1] or 0)) >= classes.get(found[2], (0,))[0]:
                    classes[found[2]] = version, file
            elif not nested and name.endswith(".jar") and name.rpartition("/")[0] in _NESTED_JARS:
                jars.append(file)
            else:
                files[name] = file
            self._entries += 1
            if name not in files:
                self._unpacked += file.size
            self._check_limits(self._entries)
        for path, (_, file) in classes.items():
            name = path.replace("/", ".")
            # Java would not load a class from a place that is not its name.
            if name not in self.classes and (added := ClassFile(file.read(), file.origin)).name == name:
                self.classes[name] = added
                if own:
                    self._own.add(name)
                for parent in added.parents:
                    self._children[parent].append(name)
                for reference in added.references:
                    self.users[reference].append(added)
        for name, file in files.items():
            self.files.setdefault(name, []).append(file)
        for file in jars:
            self._add(self._open_jar(io.BytesIO(file.read(MAX_JAR)), file.origin), own=False, nested=True)
        return files

    def _check_limits(self, entries: int) -> None:
        if entries > MAX_ENTRIES:
            raise NoVerdict(f"{self.name} is over the limit of {MAX_ENTRIES:,} entries on a class path")
        if self._unpacked > MAX_UNPACKED:
            limit = format_size(MAX_UNPACKED)
            raise NoVerdict(f"{self.name} is over the limit of {limit} of unpacked classes")

    def classes_named(self, names: Iterable[str]) -> list[ClassFile]:
        return [self.classes[name] for name in names if name in self.classes]

    def superclasses(self, name: str) -> list[ClassFile]:
        """A class, then its superclasses, as far as the class path holds them."""
        names = reachable([name], lambda one: [self.classes[one].parent] if one in self.classes else [])
        return self.classes_named(names)

    def _supertypes(self, name: str) -> list[str]:
        """The type itself and all that it extends or implements, nearest first."""
        return reachable([name], lambda one: self.classes[one].parents if one in self.classes else [])

    def hierarchy(self, name: str) -> list[ClassFile]:
        """Those of its supertypes that the class path holds."""
        return self.classes_named(self.supertypes(name))

    def extends(self, name: str, *endings: str) -> bool:
        """Libraries are often moved to another package, so a supertype is known by how its name ends."""
        return any(parent.endswith(endings) for parent in self.supertypes(name))

    def subtypes(self, name: str) -> list[ClassFile]:
        return self.classes_named(self.with_subtypes([name])[1:])

    def with_subtypes(self, names: Iterable[str]) -> list[str]:
        return reachable(names, lambda one: self._children.get(one, []))

    def users_of(self, names: Iterable[str]) -> list[ClassFile]:
        return list(dict.fromkeys(chain.from_iterable(self.users.get(name, []) for name in names)))

    def resolve(self, owner: str, name: str, descriptor: str) -> ClassMember | None:
        return next(filter(None, (found.member(name, descriptor) for found in self.hierarchy(owner))), None)

    @cached_property
    def application(self) -> set[str]:
        """The names of the classes that are not a library's."""
        if self.packages:
            return {name for name in self.classes if name.startswith(self.packages)}
        project = project_of(self.main_class) if self.main_class in self.classes else None
        found = {name for name in self.classes if project_of(name) == project}
        groups = {name.split("/")[2] for name in self.files if name.startswith("META-INF/maven/")}
        well_known, shading = tuple(libraries()["well_known"]), set(libraries()["shading_packages"])
        unknown = {name for name in self._own if not name.startswith(well_known)}
        if len(groups) <= 1 and unknown == self._own:  # it bundles no library
            found |= self._own
        elif project is None:
            found = unknown or self._own
        elif not re.match(r"[a-z]{2,3}\.(?<!app\.)(?<!cli\.)", project + "."):
            # Its packages are named for no domain, as in `app` and `model`.
            found |= {name for name in unknown if not name.startswith(_DOMAINS)}
        # Where there is `tool.com.fasterxml.`, all of `tool.com.` and `tool.org.` are libraries.
        homes = {match[1] for match in map(_MOVED.match, self.classes) if match}
        moved = tuple(f"{home}.{top}." for home, top in product(homes, ["com", "org", "jakarta", "javax"]))
        shaded = {name for name in found if shading & set(name.split(".")[1:-1])}
        return {name for name in found - shaded if not name.startswith(moved)} or found

    @cached_property
    def unused(self) -> set[str]:
        """The application's classes to which nothing leads from its main class or its services."""
        if self.main_class not in self.classes:
            return set()
        roots = [self.main_class, *self.providers()]
        return self.application - set(reachable(roots, self._application_classes_named_by))

    def _application_classes_named_by(self, name: str) -> set[str]:
        found = self.classes[name]
        described = re.findall(rb"L([\w/$]{1,300})[;<]", found.data)
        names = {decoded(one).replace("/", ".") for one in described}
        return self.application & names.union(found.references, found.strings)

    def providers(self, service: str | None = None) -> list[str]:
        """Of one service, or of all."""
        every = (name for name in self.files if name.startswith("META-INF/services/"))
        names = []
        for name in every if service is None else [f"META-INF/services/{service}"]:
            for file in self.files.get(name, []):
                names += [line.partition("#")[0].strip() for line in decoded(file.read()).splitlines()]
        return [name for name in dict.fromkeys(names) if name in self.classes]


def reachable(starts: Iterable[str], step: Callable[[str], Iterable[str]]) -> list[str]:
    """The starts, then all that steps lead to from them, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for one in found:
        for other in step(one):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def _unzip(jar: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("Java reads no such compression")
    with jar.open(entry) as file:
        return file.read(entry.file_size + 1)  # with a size, one that lies cannot unpack to more


def _manifest(files: dict[str, File]) -> dict[str, str]:
    file = files.get("META-INF/MANIFEST.MF")
    text = decoded(file.read() if file else b"").replace("\r\n", "\n").replace("\n ", "")
    return {name: value.strip() for name, value in re.findall(r"(?m)^([\w-]+): (.*)", text)}


def is_platform_class(name: str) -> bool:
    return name.startswith(_PLATFORM)


def project_of(name: str) -> str:
    """`dev.tool` for `dev.tool.cli.Main`, and `io.github.ann` for `io.github.ann.tool.Main`."""
    package = name.split(".")[:-1]
    is_national = len(package) > 2 and len(package[0]) == 2 and package[1] in ("co", "ac", "com")  # uk.co
    is_host = is_national or ".".join(package[:2]) in libraries()["hosts"]
    return ".".join(package[: 3 if is_host else 2])
