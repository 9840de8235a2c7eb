"""The objects in a GraalVM image's heap.

Offsets move between versions and even builds. The heap describes itself, so each is found by the
type of what it points to. An object is named by its offset in the heap's section.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress, islice, product
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import NoVerdict
from harness.file_format import format_of
from harness.text import format_size

MAX_HEAP = 1_000_000_000
STRING, CLASS, BYTES, OBJECTS = "java.lang.String", "java.lang.Class", "[B", "[Ljava.lang.Object;"

_SECTIONS = (".svm_heap", "__svm_heap", ".svm_hea")
_HASH_OF_CLASS = (0xE05EB8A4).to_bytes(4, "little")  # of the string "java.lang.Class"
_CLASS_SIZE = 208  # a class's fields end before this; its table of methods follows
_TRIES = 16  # of each thing that may anchor the layout


class UnknownLayout(Exception):
    """Its message says what was not found."""


class _Layout(NamedTuple):
    width: int  # of a reference
    scale: int
    array_start: int
    base: int = 0
    value_slot: int = 0  # of a string's bytes
    name_slot: int = 0  # of a class's name
    header_shift: int = 0


_LAYOUTS = [_Layout(8, 1, 16), _Layout(4, 8, 8), _Layout(4, 8, 12)]


def heap_section(path: Path) -> bytes:
    """The heap of an ELF, Mach-O or PE file. Of a universal file, that of its first architecture."""
    with path.open("rb") as file:
        start = file.read(4096)
        place = _find_section(path, start)
        if place is None and b"UPX" in start:
            hint = "Audit the file before it is packed, or unpack a copy with `upx -d`."
            raise NoVerdict(f"{path.name} is packed with UPX, which hides its tables", hint)
        if place is None:
            raise NoVerdict(f"{path.name} is not a GraalVM native image, or is damaged, cut short or packed")
        offset, size = place
        if not 0 <= offset <= offset + size <= path.stat().st_size:
            raise NoVerdict(f"{path.name} is cut short: its image heap ends past the end of the file")
        if size > MAX_HEAP:
            raise NoVerdict(f"the heap of {path.name} is over the limit of {format_size(MAX_HEAP)}")
        file.seek(offset)
        return file.read(size - size % 8)


def _find_section(path: Path, start: bytes) -> tuple[int, int] | None:
    import lief

    lief.logging.disable()
    lief.disable_leak_warning()  # the command exits without collecting garbage
    parser: Any = {"ELF": lief.ELF, "PE": lief.PE, "Mach-O": lief.MachO}.get(format_of(start) or "")
    if parser is None:
        return None
    headers_only = parser.ParserConfig()
    for name in dir(headers_only):
        if name.startswith("parse_"):
            setattr(headers_only, name, False)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        whole = parser.parse(path, config=headers_only)
        binary = whole and whole.at(0) if parser is lief.MachO else whole
        for section in binary.sections if binary else []:
            if section.name in _SECTIONS:
                return getattr(binary, "fat_offset", 0) + section.offset, section.size
    return None


class Heap:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._words = memoryview(data).cast("I")
        self.classes: dict[int, str] = {}
        self._read_classes(self._find_layout())
        self.class_named = {name: found for found, name in self.classes.items()}
        self._size_slot = self._find_size_slot()

    def word(self, at: int) -> int:
        """An unsigned 32-bit number. Outside the heap it is 0, which is also null."""
        return self._words[at >> 2] if 0 <= at < len(self.data) else 0

    def integer(self, at: int) -> int:
        return (self.word(at) ^ 0x80000000) - 0x80000000

    def follow(self, at: int) -> int:
        """The object that the reference at `at` points to, or -1."""
        layout = self._layout
        target = self.word(at) * layout.scale - layout.base
        return -1 if target < 0 or target % 8 or (layout.width == 8 and self.word(at + 4)) else target

    def kind(self, found: int) -> str:
        """The name of an object's class, or "" for what is no object."""
        return self.classes.get(self._class_of(found), "")

    def size(self, found: int) -> int:
        size = self.integer(self._class_of(found) + self._size_slot)
        return size if 0 < size <= 1024 else 0

    def fields(self, found: int) -> list[tuple[str, int]]:
        """The kind and place of each object that an instance points to, in order."""
        width = self._layout.width
        targets = map(self.follow, range(found + width, found + self.size(found), width))
        return [(kind, target) for target in targets if (kind := self.kind(target))]

    def field(self, found: int, kind: str) -> int:
        """The first field that holds a `kind`, or -1."""
        return next((target for name, target in self.fields(found) if name == kind), -1)

    def elements(self, array: int) -> list[int]:
        width = self._layout.width
        return [self.follow(at) for at in range(*self._extent(array, width), width)]

    def content(self, array: int) -> memoryview:
        return memoryview(self.data)[slice(*self._extent(array, 1))]

    def text(self, string: int) -> str:
        """A name. Java keeps one as Latin-1 if it can, and as UTF-16 if it cannot."""
        if len(content := self.content(self.follow(string + self._layout.value_slot))) > 4096:
            return ""
        return str(content, "utf-16-le" if 0 in content else "latin-1", "replace")

    def instances(self, names: Iterable[str]) -> dict[str, list[int]]:
        """By class. A word that points to a class may look like a header, so check the fields of each."""
        found: dict[str, list[int]] = {name: [] for name in names}
        for place in self._scan([self.class_named[name] for name in found if name in self.class_named]):
            found[self.kind(place)].append(place)
        return found

    def linked(self, owners: dict[str, int], kind: str) -> dict[str, int]:
        """For objects of one class, the `kind` that each points to, by the slot in which most do."""
        votes: Counter[int] = Counter()
        for owner in list(owners.values())[:: len(owners) // 200 + 1]:
            end = _CLASS_SIZE if owner in self.classes else self.size(owner)
            votes.update(slot for slot in range(4, end, 4) if self.kind(self.follow(owner + slot)) == kind)
        if not votes:
            return {}
        slot = max(sorted(votes), key=votes.__getitem__)
        targets = {name: self.follow(owner + slot) for name, owner in owners.items()}
        return {name: target for name, target in targets.items() if self.kind(target) == kind}

    def _class_of(self, found: int) -> int:
        return (self.word(found) >> self._layout.header_shift & ~7) - self._layout.base

    def _extent(self, array: int, width: int) -> tuple[int, int]:
        start = array + self._layout.array_start
        end = start + self.word(start - 4) * width
        return (start, end) if array >= 0 and end <= len(self.data) else (0, 0)

    def _scan(self, classes: list[int]) -> Iterator[int]:
        base, shift = self._layout.base, self._layout.header_shift
        headers = {((one + base) << shift) + flags for one in classes for flags in range(8 << shift)}
        # Few words share even their second byte with a header, and `translate` finds those at once.
        second_bytes = {header >> 8 & 0xFF for header in headers}
        is_likely = self.data[1::8].translate(bytes(byte in second_bytes for byte in range(256)))
        likely = compress(range(0, len(self.data), 8), is_likely)
        return (at for at in likely if self._words[at >> 2] in headers)

    def _places(self, needle: bytes) -> list[int]:
        found = (match.start() for match in re.finditer(re.escape(needle), self.data))
        return list(islice((at for at in found if at % 4 == 0), _TRIES))

    def _find_layout(self) -> int:
        """The one object that is named "java.lang.Class" and is its own class anchors all else."""
        for layout, string in islice(self._strings_that_say_class(), _TRIES):
            reference = (string + layout.base) // layout.scale
            for at in self._places(reference.to_bytes(layout.width, "little")):
                for start, shift in product(range(at // 8 * 8, at - _CLASS_SIZE, -8), range(6)):
                    self._layout = layout._replace(name_slot=at - start, header_shift=shift)
                    if self._class_of(start) == start:
                        return start
        raise UnknownLayout("the class java.lang.Class was not found in its heap")

    def _strings_that_say_class(self) -> Iterator[tuple[_Layout, int]]:
        texts = self._places(b"\x0f\0\0\0java.lang.Class")
        for hashed in self._places(_HASH_OF_CLASS):
            for layout, at, text, back in product(_LAYOUTS, range(hashed - 8, hashed + 12, 4), texts, (0, 8)):
                base = self.word(at) * layout.scale - (text + 4 - layout.array_start)
                string = (min(at, hashed) - 4) // 8 * 8 - back
                if base % 4096 == 0 and 0 <= base <= 1 << 24 and self.word(at) and string >= 0:
                    yield layout._replace(base=base, value_slot=at - string), string

    def _read_classes(self, class_of_classes: int) -> None:
        slot = self._layout.name_slot
        class_of_strings = self._class_of(self.follow(class_of_classes + slot))
        for found in self._scan([class_of_classes]):
            name = self.follow(found + slot)
            if self._class_of(name) == class_of_strings and re.fullmatch(r"\S+", text := self.text(name)):
                self.classes[found] = text
        if self.classes.get(class_of_strings) != STRING:
            raise UnknownLayout("the class java.lang.String was not found in its heap")

    def _find_size_slot(self) -> int:
        """A class holds the size of its instances, or a negative number if they are arrays."""
        classes = [self.class_named.get(name, -1) for name in ("java.lang.Object", STRING, BYTES)]
        for slot in range(4, _CLASS_SIZE, 4):
            plain, string, array = (self.integer(one + slot) for one in classes)
            if plain in (8, 16, 24) and string in (16, 24, 32, 40) and array < 0:
                return slot
        raise UnknownLayout("the sizes of its objects were not found")
