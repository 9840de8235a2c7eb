"""One Java class file. Its constants and supertypes are read at once, and the rest when it is asked for."""

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from harness.errors import NoVerdict

UTF8, CLASS, STRING, METHOD, INTERFACE_METHOD, HANDLE, DYNAMIC = 1, 7, 8, 10, 11, 15, 18

_PRIMITIVES = {"Z": "boolean", "B": "byte", "C": "char", "S": "short", "V": "void"}
_PRIMITIVES |= {"I": "int", "J": "long", "F": "float", "D": "double"}
_CONSTANT_SIZES = {3: 5, 4: 5, 5: 9, 6: 9, 7: 3, 8: 3, 9: 5, 10: 5, 11: 5, 12: 5, 15: 4, 16: 3}
_CONSTANT_SIZES |= {17: 5, 18: 5, 19: 3, 20: 3}
# The name of a variable where it is declared, the name of a type, or one sign.
_TOKEN = re.compile(r"(?s)(?<=[<;])[^;<>:]*:+|[LT.][^;<.]*|.")
_u4 = struct.Struct(">I").unpack_from

Annotations = dict[str, dict[str, Any]]  # by type, then by element; a class's value is a Type


class Flag:
    PUBLIC, PRIVATE, PROTECTED, STATIC, TRANSIENT = 0x1, 0x2, 0x4, 0x8, 0x80
    ABSTRACT, SYNTHETIC, ENUM = 0x400, 0x1000, 0x4000


class Type(NamedTuple):
    """`a.B<c.D>`. An array is "[" with one argument, and the variable T is ":T"."""

    name: str
    args: tuple["Type", ...] = ()

    def __str__(self) -> str:
        return f"{self.args[0]}[]" if self.name == "[" else self.name


OBJECT = Type("java.lang.Object")


class Signature(NamedTuple):
    variables: list[str]
    parameters: list[Type]  # of a method
    types: list[Type]  # a field's type, a method's result, or a class's supertypes


def type_name(name: str) -> str:
    """`[La.B;` is `a.B[]`, as metadata writes it."""
    element = name.lstrip("[")
    depth = len(name) - len(element)
    return (_PRIMITIVES.get(element) or element[1:-1]) + "[]" * depth if depth else name


def short_name(name: str) -> str:
    return name.rpartition(".")[2]


@lru_cache(maxsize=1 << 16)
def read_signature(text: str) -> Signature:
    """A descriptor, or the generic signature of a class, field or method."""
    tokens = _TOKEN.findall(text.partition("^")[0])
    variables = [":" + token.rstrip(":") for token in tokens if token.endswith(":") and token != ":"]
    rest = (token for token in tokens if not token.endswith(":"))
    if text[0] == "<" and next(rest):
        _read_types(rest)  # the variables' bounds
    parameters = _read_types(rest) if "(" in text and next(rest) else []
    first, *others = _read_types(rest)
    return Signature(variables, parameters, [first, *others])


def _read_types(tokens: Iterator[str]) -> list[Type]:
    """Up to the bracket that closes them."""
    return [_read_type(token, tokens) for token in takewhile(lambda token: token not in ">)", tokens)]


def _read_type(token: str, tokens: Iterator[str]) -> Type:
    if token in "+-[":
        inner = _read_type(next(tokens), tokens)
        return {"+": inner, "-": OBJECT, "[": Type("[", (inner,))}[token]
    if token[0] not in "LT":
        return OBJECT if token == "*" else Type(_PRIMITIVES[token])
    name = ":" * (token[0] == "T") + token[1:].replace("/", ".")
    args: list[Type] = []
    while (token := next(tokens)) != ";":  # Outer<A>.Inner<B>;
        name, args = (name, _read_types(tokens)) if token == "<" else (f"{name}${token[1:]}", [])
    return Type(name, tuple(args))


@dataclass(eq=False)
class ClassMember:
    owner: "ClassFile"
    flags: int
    name: str
    descriptor: str
    erased: Signature
    generic: Signature
    annotations: Annotations
    parameter_annotations: tuple[Annotations, ...] = ()
    code: bytes = b""
    code_end: int = 0  # where its handlers and tables start in the file

    @property
    def is_field(self) -> bool:
        return not self.descriptor.startswith("(")

    @property
    def is_virtual(self) -> bool:
        return not (self.is_field or self.flags & (Flag.PRIVATE | Flag.STATIC) or self.name == "<init>")

    @cached_property
    def key(self) -> str:
        """As metadata tells it from the class's others: `name`, or `name(int,a.B)`."""
        return self.name if self.is_field else f"{self.name}({','.join(map(str, self.erased.parameters))})"

    @property
    def type(self) -> Type:
        return self.generic.types[0]

    def __str__(self) -> str:
        return f"{short_name(self.owner.name)}.{self.name}"


class ClassFile:
    def __init__(self, data: bytes, origin: str) -> None:
        self.data, self.origin = data, origin
        with self.reading():
            at, classes = self._read_constants()
            self.flags = self.u2(at)
            self.name = self.class_name(self.u2(at + 2))
            self.parent = self.class_name(self.u2(at + 4)) if self.u2(at + 4) else ""
            self.is_record = self.parent == "java.lang.Record"
            interfaces = self.u2_list(at + 6)
            self.parents = [self.parent, *map(self.class_name, interfaces)]
            self.references = list(map(self.class_name, classes))
            self._class_attributes, end = self._attributes(self._find_members(at + 8 + 2 * len(interfaces)))
            if data[:4] != b"\xca\xfe\xba\xbe" or end != len(data):  # though nothing may ask for its end
                raise ValueError

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, ValueError, OverflowError, RecursionError, StopIteration, struct.error):
            raise NoVerdict(f"{self.origin} is damaged, or is not a class file") from None

    def _read_constants(self) -> tuple[int, list[int]]:
        """Where they end, and those that are classes."""
        data, sizes = self.data, _CONSTANT_SIZES
        places, classes, at = [0], [], 10
        indices = iter(range(1, self.u2(8)))
        for index in indices:
            places.append(at)
            tag = data[at]
            if tag == UTF8:
                at += 3 + (data[at + 1] << 8 | data[at + 2])
                continue
            at += sizes[tag]
            if tag == CLASS:
                classes.append(index)
            elif tag == 5 or tag == 6:  # a long or a double takes two places
                places.append(0)
                next(indices, None)
        self._places = array("I", places)
        return at, classes

    def _find_members(self, at: int) -> int:
        data, places = self.data, array("I")
        for _ in ("fields", "methods"):
            at += 2
            for _member in range(self.u2(at - 2)):
                places.append(at)
                at += 8
                for _attribute in range(data[at - 2] << 8 | data[at - 1]):
                    at += 6 + _u4(data, at + 2)[0]
        self._member_places = places
        return at

    def u2(self, at: int) -> int:
        return self.data[at] << 8 | self.data[at + 1]

    def u2_list(self, at: int) -> tuple[int, ...]:
        return struct.unpack_from(f">{self.u2(at)}H", self.data, at + 2)

    def tag(self, index: int) -> int:
        return self.data[self._places[index]]

    def operand(self, index: int, offset: int = 0) -> int:
        at = self._places[index] + offset
        return self.data[at + 1] << 8 | self.data[at + 2]

    def text(self, index: int) -> str:
        data, at = self.data, self._places[index]
        if data[at] != UTF8:
            raise ValueError
        return data[at + 3 : at + 3 + (data[at + 1] << 8 | data[at + 2])].decode("utf-8", "replace")

    def class_name(self, index: int) -> str:
        return self.text(self.operand(index)).replace("/", ".")

    def class_type(self, index: int) -> Type:
        name = self.class_name(index)
        return read_signature(name.replace(".", "/")).types[0] if name.startswith("[") else Type(name)

    def member_reference(self, index: int) -> tuple[str, str, str]:
        """The owner, name and descriptor of a field, a method, a handle to one, or an invokedynamic."""
        if self.tag(index) == HANDLE:
            index = self.operand(index, 1)
        owner = "" if self.tag(index) == DYNAMIC else self.class_name(self.operand(index))
        pair = self.operand(index, 2)
        return owner, self.text(self.operand(pair)), self.text(self.operand(pair, 2))

    def _constants(self, *tags: int) -> list[int]:
        return [index for index, at in enumerate(self._places) if self.data[at] in tags]

    @cached_property
    def called(self) -> dict[str, list[tuple[str, bytes]]]:
        """By a method's name, its owner and bytes of any code that calls it. 0xba is invokedynamic."""
        found = defaultdict(list)
        with self.reading():
            for index in self._constants(METHOD, INTERFACE_METHOD, HANDLE):
                owner, name, _ = self.member_reference(index)
                found[name].append((owner, b"\xba" if self.tag(index) == HANDLE else index.to_bytes(2)))
        return found

    def mentions(self, name: str) -> bool:
        """Whether one of its constants is this name. It is quick, and errs towards yes."""
        text = name.encode("utf-8", "replace")
        return struct.pack(">H", len(text) & 0xFFFF) + text in self.data

    @cached_property
    def strings(self) -> list[str]:
        with self.reading():
            return [self.text(self.operand(index)) for index in self._constants(STRING)]

    @cached_property
    def members(self) -> list[ClassMember]:
        with self.reading():
            return list(map(self._read_member, self._member_places))

    @cached_property
    def methods(self) -> list[ClassMember]:
        return [member for member in self.members if not member.is_field]

    @property
    def constructors(self) -> list[ClassMember]:
        return [method for method in self.methods if method.name == "<init>"]

    def member(self, name: str, descriptor: str = "") -> ClassMember | None:
        """A method if the descriptor is a method's, and else a field."""
        return self._by_name.get((name, descriptor if descriptor.startswith("(") else ""))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], ClassMember]:
        return {(one.name, "" if one.is_field else one.descriptor): one for one in self.members}

    @cached_property
    def components(self) -> list[ClassMember]:
        members = self.members if self.is_record else []
        return [member for member in members if member.is_field and not member.flags & Flag.STATIC]

    @cached_property
    def plain_constructor(self) -> ClassMember | None:
        """The one with no parameters, or a record's canonical one."""
        return self.member("<init>", f"({''.join(field.descriptor for field in self.components)})V")

    @cached_property
    def allocation(self) -> ClassMember:
        """The right to make an object without a constructor, which metadata gives like a member."""
        return ClassMember(self, 0, "unsafeAllocated", "", self.generic, self.generic, {})

    @cached_property
    def annotations(self) -> Annotations:
        with self.reading():
            return self._annotations(self._class_attributes.get("RuntimeVisibleAnnotations"))[0]

    @cached_property
    def generic(self) -> Signature:
        with self.reading():
            if at := self._class_attributes.get("Signature"):
                return read_signature(self.text(self.u2(at)))
        return Signature([], [], [Type(name) for name in self.parents])

    @cached_property
    def permitted(self) -> list[str]:
        """The subtypes of a sealed class."""
        at = self._class_attributes.get("PermittedSubclasses")
        with self.reading():
            return [self.class_name(index) for index in self.u2_list(at)] if at else []

    @cached_property
    def bootstraps(self) -> list[tuple[str, tuple[int, ...]]]:
        """For each kind of invokedynamic, the name of its factory and the constants passed to it."""
        found, at = [], self._class_attributes["BootstrapMethods"]
        for _ in range(self.u2(at)):
            arguments = self.u2_list(at + 4)
            found.append((self.member_reference(self.u2(at + 2))[1], arguments))
            at += 4 + 2 * len(arguments)
        return found

    def local_types(self, method: ClassMember) -> dict[tuple[int, int], Type]:
        """The generic type of a local variable, by its slot and where it begins. `javac -g` writes these."""
        attributes, _ = self._attributes(method.code_end + 2 + 8 * self.u2(method.code_end))
        types = {}
        if at := attributes.get("LocalVariableTypeTable"):
            for row in range(self.u2(at)):
                start, _, _, signature, slot = struct.unpack_from(">5H", self.data, at + 2 + 10 * row)
                types[slot, start] = read_signature(self.text(signature)).types[0]
        return types

    def _read_member(self, at: int) -> ClassMember:
        flags, name, descriptor = self.u2(at), self.text(self.u2(at + 2)), self.text(self.u2(at + 4))
        attributes, _ = self._attributes(at + 6)
        erased = generic = read_signature(descriptor)
        if "Signature" in attributes:
            declared = read_signature(self.text(self.u2(attributes["Signature"])))
            if len(declared.parameters) == len(erased.parameters):  # it omits those that javac adds
                generic = declared
        annotations, _ = self._annotations(attributes.get("RuntimeVisibleAnnotations"))
        member = ClassMember(self, flags, name, descriptor, erased, generic, annotations)
        if table := attributes.get("RuntimeVisibleParameterAnnotations"):
            at = table + 1
            for _parameter in range(self.data[table]):
                annotations, at = self._annotations(at)
                member.parameter_annotations += (annotations,)
        if code := attributes.get("Code"):
            member.code_end = code + 8 + min(_u4(self.data, code + 4)[0], 0xFFFF)
            member.code = self.data[code + 8 : member.code_end]
        return member

    def _named(self, at: int, read: Callable[[int], tuple[Any, int]]) -> tuple[dict[str, Any], int]:
        """A list of names, each with a value that `read` takes, and where the list ends."""
        found, at = {}, at + 2
        for _ in range(self.u2(at - 2)):
            name = self.text(self.u2(at))
            found[name], at = read(at + 2)
        return found, at

    def _attributes(self, at: int) -> tuple[dict[str, int], int]:
        """Where each one's content starts, and where they end."""
        return self._named(at, lambda size: (size + 4, size + 4 + _u4(self.data, size)[0]))

    def _annotations(self, at: int | None) -> tuple[Annotations, int]:
        found, end = self._named(at, lambda elements: self._named(elements, self._element)) if at else ({}, 0)
        return {read_signature(name).types[0].name: elements for name, elements in found.items()}, end

    def _element(self, at: int) -> tuple[Any, int]:
        kind, index = chr(self.data[at]), self.u2(at + 1)
        if kind == "@":
            return self._named(at + 3, self._element)
        if kind == "[":
            values, at = [], at + 3
            for _ in range(index):
                value, at = self._element(at)
                values.append(value)
            return values, at
        if kind == "e":
            return self.text(self.u2(at + 3)), at + 5
        if kind in "cs":
            return read_signature(self.text(index)).types[0] if kind == "c" else self.text(index), at + 3
        return bool(self.operand(index, 2)) if kind == "Z" else None, at + 3


def classes_in(value: Any) -> Iterator[Type]:
    """The classes that an annotation's element names, at any depth."""
    if isinstance(value, Type):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from classes_in(inner)
