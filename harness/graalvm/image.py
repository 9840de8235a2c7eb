"""What a GraalVM image was given: its classes, registered members, resources and charsets."""

import mmap
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, pairwise, product
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness.errors import NoVerdict
from harness.graalvm.classfile import type_name
from harness.graalvm.classpath import is_platform_class
from harness.graalvm.heap import BYTES, CLASS, OBJECTS, STRING, Heap, UnknownLayout, heap_section

_CORE = "com.oracle.svm.core."
_MAP = "org.graalvm.collections.EconomicMapImpl"
_CODE_INFO = _CORE + "code.ImageCodeInfo"
_PROXY_KEY = _CORE + "reflect.proxy.DynamicProxySupport$ProxyCacheKey"
_ENCODINGS = (".ReflectionMetadataEncoding", ".RuntimeMetadataEncoding")
_CHARSETS = ("sun.nio.cs", "sun.nio.cs.ext")
_CLASSES, _STRINGS = "[Ljava.lang.Class;", "[Ljava.lang.String;"
_KINDS = ("java.lang.reflect.Field", "java.lang.reflect.Method", "java.lang.reflect.Constructor")
_FIELD, _METHOD, _CONSTRUCTOR = _KINDS
_REGISTERED, _IN_HEAP, _HIDING, _STATIC = 1 << 31, 1 << 30, 1 << 29, 8
# The versions of the encoding of members, by what each added.
_TRUSTED_FINAL, _SIGNED_LENGTHS, _CONDITIONS, _STATIC_LAYER = 1, 2, 3, 4

_Lists = dict[tuple[int, str], list[str]]  # by its start and kind, the classes that share each list
_Members = dict[str, set[str]]  # by class
_Item = TypeVar("_Item")


@dataclass
class NativeImage:
    """Types are written as in metadata, `a.B$C[]`. A member is `name`, `name(int,a.B)` or `<init>()`."""

    classes: set[str]
    members: _Members = field(default_factory=dict)  # that reflection can use
    listed: _Members = field(default_factory=dict)  # that it can list, used or not
    by_name: set[str] = field(default_factory=set)
    resources: dict[str, list[memoryview]] = field(default_factory=dict)  # no content if it is compressed
    charsets: set[str] = field(default_factory=set)
    proxies: list[list[str]] = field(default_factory=list)
    method_names: set[str] = field(default_factory=set)  # of all code that can be in a stack trace
    java: int | None = None
    heap: bytes = b""

    def counts(self) -> dict[str, int]:
        return {
            "classes": len(self.classes),
            "registered members": sum(map(len, self.members.values())),
            "classes found by name": len(self.by_name),
            "resources": len(self.resources),
            "charsets": len(self.charsets),
        }

    def holds_text(self, text: str) -> bool:
        """Whether a string is in the heap. The constants of code that was left out are not."""
        content = text.encode("latin-1" if max(text, default="") <= "\xff" else "utf-16-le", "replace")
        return len(content).to_bytes(4, "little") + content in self.heap


def read_image(path: Path) -> NativeImage:
    try:
        image = read_heap(heap_section(path))
    except UnknownLayout as unknown:
        message = f"{path.name} has a layout that this version cannot read, or is damaged: {unknown}"
        raise NoVerdict(message, "The jar can still be audited alone.") from None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if found := re.search(rb"com\.oracle\.svm\.core\.VM\.Java\.Version=(\d{1,3})", data):
            image.java = int(found[1])
    return image


def read_heap(data: bytes) -> NativeImage:
    heap = Heap(data)
    names = heap.class_named
    encodings = [name for name in names if name.startswith(_CORE) and name.endswith(_ENCODINGS)]
    charsets = [name for name in names if name.rpartition(".")[0] in _CHARSETS and "$" not in name]
    found = heap.instances([_MAP, _CODE_INFO, _PROXY_KEY, *encodings, *charsets])

    tables = _code_tables(heap, found[_CODE_INFO])
    image = NativeImage(set(map(type_name, names)), method_names=set(tables.names), heap=data)
    if encodings:
        _read_members(heap, image, tables, found[encodings[0]])
    else:
        _read_members_of_22_0(heap, image)
    _read_maps(heap, image, found[_MAP])
    for owner in charsets:
        for fields in map(heap.fields, found[owner]):
            kinds = [kind for kind, _ in fields]
            name = heap.text(fields[0][1]) if kinds[:1] == [STRING] and CLASS not in kinds else ""
            # An inner class points to its owner and then to its own name, which looks the same.
            if re.fullmatch(r"[\w-]+", name) and f"{owner}${name}" not in names:
                image.charsets.add(name)
    image.proxies = [_class_names(heap, heap.field(key, _CLASSES)) for key in found[_PROXY_KEY]]
    # Every image has these, so a reader that finds none has lost its way.
    if not image.by_name or "UTF-8" not in image.charsets:
        raise UnknownLayout("its tables of class names and charsets were not found")
    return image


class Summary(NamedTuple):
    """What `inspect` needs of an image. The names leave out the JDK's classes."""

    counts: dict[str, int]
    classes: list[str]
    with_members: list[str]

    def lost_since(self, before: "Summary") -> list[str]:
        """The classes that are still there, and no longer have any registered member."""
        return sorted(set(before.with_members).intersection(self.classes).difference(self.with_members))


@cache
def summary_of(path: Path, sha256: str) -> Summary:
    """Read once for each content."""
    image = read_image(path)
    classes = [name for name in image.classes if not is_platform_class(name)]
    return Summary(image.counts(), classes, [name for name in classes if name in image.members])


def _class_names(heap: Heap, array: int) -> list[str]:
    return [type_name(heap.classes.get(one, "")) for one in heap.elements(array)]


class _Tables(NamedTuple):
    """What the encoded members index."""

    objects: list[int]
    classes: list[str]
    names: list[str]


def _code_tables(heap: Heap, candidates: list[int]) -> _Tables:
    for fields in map(heap.fields, candidates):
        for at in range(len(fields) - 2):
            kinds, (objects, classes, names) = zip(*fields[at : at + 3], strict=True)
            if kinds == (OBJECTS, _CLASSES, _STRINGS):
                texts = [heap.text(name) for name in heap.elements(names)]
                return _Tables(heap.elements(objects), _class_names(heap, classes), texts)
    raise UnknownLayout("its table of names was not found")


def _read_members(heap: Heap, image: NativeImage, tables: _Tables, candidates: list[int]) -> None:
    """No image states its format, so the one that decodes every list without a fault is taken."""
    for candidate in candidates[:8]:
        arrays = [bytes(heap.content(array)) for kind, array in heap.fields(candidate) if kind == BYTES]
        for positions in _position_tables(heap, arrays) if arrays else []:
            lists = defaultdict(list)
            for owner, starts in positions.items():
                for start, kind in zip(starts, _KINDS, strict=True):
                    if start >= 0:  # a lower one stands for none, or for an error that the build met
                        lists[start, kind].append(owner)
            for version in range(_STATIC_LAYER, -1, -1):
                with suppress(UnknownLayout):
                    image.members, image.listed = _Decoder(heap, tables, arrays[0], version).read_all(lists)
                    return
    raise UnknownLayout("its registered members could not be decoded")


def _position_tables(heap: Heap, arrays: list[bytes]) -> Iterator[dict[str, list[int]]]:
    """Each reading of where a class's lists of fields, methods and constructors start."""
    companions = heap.linked(heap.class_named, _CORE + "hub.DynamicHubCompanion")
    kinds = [_CORE + "hub.DynamicHub$ReflectionMetadata", _CORE + "hub.ImageReflectionMetadata"]
    for kind, owners in product(kinds, [companions, heap.class_named]):
        records = heap.linked(owners, kind)
        if len(records) > len(owners) // 4:
            for slots in ((4, 8, 12), (8, 12, 16), (12, 16, 20)):  # after the header, and perhaps a hash
                yield {name: [heap.integer(at + slot) for slot in slots] for name, at in records.items()}
    if len(arrays) > 1 and companions:
        for slot in range(heap.size(next(iter(companions.values()))) - 4, 0, -4):
            yield {name: _unpack(heap.word(at + slot), arrays[1]) for name, at in companions.items()}


def _unpack(packed: int, side_table: bytes) -> list[int]:
    """In later builds a mask says which positions there are. One fits beside it; more are in a table."""
    if packed >> 31:
        return [packed & 0xFFFFFF if packed >> 24 & 0x7F == 1 << index else -1 for index in range(3)]
    positions = [-1, -1, -1]
    mask = side_table[packed - 1] if 0 < packed <= len(side_table) else 0
    for index in range(3):
        if mask >> index & 1:
            positions[index] = int.from_bytes(side_table[packed : packed + 4], "little", signed=True)
            packed += 4
    return positions


@dataclass
class _Decoder:
    """Reads the records that GraalVM's RuntimeMetadataDecoderImpl documents."""

    heap: Heap
    tables: _Tables
    data: bytes
    version: int
    at: int = 0
    end: int = 0

    def read_all(self, lists: _Lists) -> tuple[_Members, _Members]:
        """Those that can be used, and those that can be listed."""
        members: _Members = {}
        listed: _Members = {}
        for (start, kind), (end, _) in pairwise([*sorted(lists), (len(self.data), "")]):
            self.end = min(end, len(self.data))
            try:
                found = self._list(start, kind, is_annotation=False)
            except UnknownLayout:
                found = self._list(start, kind, is_annotation=True)
            if found and len(lists[start, kind]) > 100:
                raise UnknownLayout
            for owner, (member, usable) in product(lists[start, kind], found):
                listed.setdefault(owner, set()).add(member)
                if usable:
                    members.setdefault(owner, set()).add(member)
        if not members:
            raise UnknownLayout
        return members, listed

    def _list(self, start: int, kind: str, *, is_annotation: bool) -> list[tuple[str, bool]]:
        self.at, found = start, []
        for _ in range(self._length()):
            modifiers = self._number()
            if self.version >= _CONDITIONS:
                self._indices()
            if modifiers & _IN_HEAP:
                reflected = self._one_of(self.tables.objects)
                if self.heap.kind(reflected) != kind:
                    raise UnknownLayout
                member = _reflected(self.heap, reflected)
            elif kind == _FIELD:
                member = self._field(modifiers)
            else:
                member = self._executable(modifiers, kind == _METHOD, is_annotation)
            if modifiers & _REGISTERED:
                found.append(member)
        return found

    def _field(self, modifiers: int) -> tuple[str, bool]:
        name = self._one_of(self.tables.names)
        if modifiers & (_REGISTERED | _HIDING):
            self._one_of(self.tables.classes)
        if not modifiers & _REGISTERED:
            return name, False
        if self.version >= _TRUSTED_FINAL and self._number() > 1:
            raise UnknownLayout
        self._signed()  # its signature
        self._skip_arrays(2)
        offset = self._signed()
        if self.version >= _STATIC_LAYER and modifiers & _STATIC:
            self._signed()
        self._signed()  # why it was deleted
        return name, offset > 0 or self.version < _CONDITIONS

    def _executable(self, modifiers: int, is_method: bool, is_annotation: bool) -> tuple[str, bool]:
        name = self._one_of(self.tables.names) if is_method else "<init>"
        if not modifiers & _REGISTERED:
            self._indices()
            if is_method and modifiers & _HIDING:
                self._one_of(self.tables.classes)
            return name, False
        parameters = [self._one_of(self.tables.classes) for _ in range(self._length())]
        if is_method:
            self._one_of(self.tables.classes)
        self._indices()  # what it throws
        self._signed()  # its signature
        self._skip_arrays(5 if is_annotation and is_method else 4)
        accessor, objects = self._signed(), self.tables.objects
        kind = self.heap.kind(objects[accessor]) if 0 <= accessor < len(objects) else ""
        if accessor != -1 and "Accessor" not in kind:
            raise UnknownLayout
        return f"{name}({','.join(parameters)})", accessor != -1

    def _number(self) -> int:
        """A sum of bytes, each shifted 6 bits more. It ends at the first below 192."""
        number = shift = 0
        while self.at < self.end and shift <= 60:
            byte = self.data[self.at]
            self.at += 1
            number += byte << shift
            if byte < 192:
                return number & 0xFFFFFFFF
            shift += 6
        raise UnknownLayout

    def _signed(self) -> int:
        number = self._number()
        return (number >> 1) ^ -(number & 1)

    def _length(self) -> int:
        return self._signed() if self.version >= _SIGNED_LENGTHS else self._number()

    def _indices(self) -> None:
        for _ in range(self._length()):
            self._number()

    def _one_of(self, table: list[_Item]) -> _Item:
        if not 0 <= (index := self._signed()) < len(table):
            raise UnknownLayout
        return table[index]

    def _skip_arrays(self, count: int) -> None:
        for _ in range(count):
            if (length := self._number()) != 0xFFFFFFFF:
                self.at += length


def _reflected(heap: Heap, found: int) -> tuple[str, bool]:
    """A Field, Method or Constructor in the heap, and whether it can be used."""
    name = "<init>" if heap.kind(found) == _CONSTRUCTOR else heap.text(heap.field(found, STRING))
    if heap.kind(found) == _FIELD:
        return name, True
    parameters = _class_names(heap, heap.field(found, _CLASSES))
    return f"{name}({','.join(parameters[:255])})", any("Accessor" in kind for kind, _ in heap.fields(found))


def _read_members_of_22_0(heap: Heap, image: NativeImage) -> None:
    """22.0 encodes nothing: each class leads to arrays of its members."""
    arrays = {f"[L{kind};" for kind in _KINDS}
    records = heap.linked(heap.class_named, _CORE + "hub.DynamicHub$ReflectionData")
    lists = {array for one in set(records.values()) for kind, array in heap.fields(one) if kind in arrays}
    for member in set(chain.from_iterable(map(heap.elements, lists))):
        if owner := heap.classes.get(heap.field(member, CLASS)):
            image.members.setdefault(owner, set()).add(_reflected(heap, member)[0])
    if not image.members:
        raise UnknownLayout("its registered members were not found")
    image.listed = image.members


def _read_maps(heap: Heap, image: NativeImage, maps: list[int]) -> None:
    """A map's owner may not be in the heap, so the maps that matter are known by their entries."""
    for array in {heap.field(one, OBJECTS) for one in maps}:
        entries = heap.elements(array)
        for key, value in zip(entries[::2], entries[1::2], strict=False):
            for wrapper in ("$CollisionLink", ".ConditionalRuntimeValue"):
                if heap.kind(value).endswith(wrapper):
                    value = next((target for _, target in reversed(heap.fields(value))), -1)
            kind = heap.kind(value)
            if kind == CLASS and value in heap.classes:
                key_kind, name = heap.kind(key), heap.classes[value]
                if key_kind.endswith(".Symbol") or (key_kind == STRING and heap.text(key) == name):
                    image.by_name.add(type_name(name))
            elif kind.endswith("ResourceStorageEntry"):
                strings = [at for name, at in [(heap.kind(key), key), *heap.fields(key)] if name == STRING]
                if not strings:
                    raise UnknownLayout("a resource has no name")
                contents = image.resources.setdefault(heap.text(strings[-1]), [])
                if kind.endswith(".ResourceStorageEntry"):
                    contents += _contents(heap, value, depth=3)


def _contents(heap: Heap, found: int, depth: int) -> list[memoryview]:
    """The byte arrays in a list or array."""
    if (kind := heap.kind(found)) == BYTES:
        return [heap.content(found)]
    if depth == 0:
        return []
    is_array = kind in (OBJECTS, "[[B")
    inner = heap.elements(found)[:50] if is_array else [target for _, target in heap.fields(found)[:2]]
    return [content for one in inner for content in _contents(heap, one, depth - 1)]
