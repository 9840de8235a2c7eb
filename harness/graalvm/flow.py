"""Where a value comes from: through one method's bytecode, then through callers, results and fields.

A method is read once from top to bottom, so what only a later turn of a loop brings is not seen.
"""

import re
import struct
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.graalvm import classfile
from harness.graalvm.classfile import STATIC, ClassFile, Member, Type, read_signature, short_name
from harness.graalvm.classpath import ClassPath

HOLE = "\x01"  # in a text, the part that is known only at run time

# Methods of collections, streams and the like, by what their result holds.
_FROM_ARGUMENTS = re.compile(
    r"of|ofNullable|ofEntries|asList|listOf|copyOf|newArrayList|requireNonNull|concat|stream|map|flatMap"
    r"|entry|singleton(List|Map)?|unmodifiable(List|Set|Map|Collection)"
)
_FROM_RECEIVER = re.compile(
    r"get(First|Last|Value)?|next|iterator|values|entrySet|orElse(Throw)?|build|stream|filter|sorted"
    r"|distinct|limit|skip|toList|toArray|subList|findFirst|reversed"
)
_ADDERS = re.compile(r"add(All|First|Last)?|offer|push|set|put(All|IfAbsent)?|<init>")
_KEEPING_COLLECTORS = {"toList", "toSet", "toCollection", "toUnmodifiableList", "toImmutableList"}


@dataclass(eq=False, slots=True)
class Value:
    type: Type | None = None
    parts: list["Value"] = field(default_factory=list)  # what it may be, or may hold
    text: str | None = None
    literal: Type | None = None  # of `X.class`
    parameter: int | None = None
    call: "Call | None" = None  # that returned it, or that constructed it
    stored_in: Member | None = None
    tested: bool = False  # by instanceof, so some types may take another path


@dataclass(eq=False, slots=True)
class Call:
    caller: Member
    owner: str
    name: str
    descriptor: str
    receiver: Value | None
    args: list[Value]

    @property
    def parameters(self) -> list[Type]:
        return read_signature(self.descriptor).parameters


@dataclass
class Body:
    calls: list[Call] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    stores: list[tuple[str, Value]] = field(default_factory=list)  # by the field's name
    casts: list[Value] = field(default_factory=list)
    arrays: set[Type] = field(default_factory=set)  # that it creates
    texts: set[str] = field(default_factory=set)


class Source(NamedTuple):
    value: Value
    method: Member  # in which it stands
    sure: bool = True  # that it gets to where the trace began
    returns_to: tuple[tuple[Call, Member], ...] = ()


class Flow:
    def __init__(self, path: ClassPath, is_live: Callable[[ClassFile, str], bool]) -> None:
        """`is_live` says whether the build holds a class's method of that name."""
        self.path, self._is_live = path, is_live
        self._bodies: dict[Member, Body] = {}
        self._callers: dict[Member, list[Call]] = {}

    def body(self, method: Member) -> Body:
        if method not in self._bodies:
            with method.owner.reading():
                self._bodies[method] = _Interpreter(self.path, method).run()
        return self._bodies[method]

    def calls(self, owners: Collection[str], names: Collection[str]) -> Iterator[Call]:
        """The calls of these methods in live code."""
        for user in self.path.users_of(owners):
            if not self._is_live(user, "") or not any(map(user.mentions, names)):
                continue
            with user.reading():
                marks = _marks(user, owners, names)
            for method in user.methods if marks else []:
                if any(mark in method.code for mark in marks) and self._is_live(user, method.name):
                    yield from (c for c in self.body(method).calls if c.name in names and c.owner in owners)

    def callers(self, method: Member) -> list[Call]:
        if method not in self._callers:
            path, owner = self.path, method.owner.name
            owners = [owner]
            if method.name != "<init>" and not method.flags & classfile.PRIVATE:
                owners += [name for name in path.supertypes(owner)[1:] if name in path.classes]
                heirs = [heir.name for heir in path.subtypes(owner)]
            else:
                heirs = []
            self._callers[method] = []
            for call in self.calls(dict.fromkeys(owners + heirs), [method.name]):
                start = call.owner if call.owner in heirs else owner
                if path.resolve(start, call.name, call.descriptor) is method:
                    self._callers[method].append(call)
        return self._callers[method]

    def may_never_run(self, method: Member, depth: int = 3) -> bool:
        """Whether nothing calls it, or it only serves a log, which perhaps no input switches on."""
        if self._is_log_that_can_be_off(method):
            return True
        if not depth:
            return False
        calls = self.callers(method)
        if not calls:
            return not self._has_unseen_caller(method)
        return len(calls) < 10 and all(
            self._is_lazy_message(call) or self.may_never_run(call.caller, depth - 1) for call in calls
        )

    def _has_unseen_caller(self, method: Member) -> bool:
        """Java itself, a framework, or whoever uses a jar that has no main class."""
        path, owner = self.path, method.owner.name
        if method.key == "toString()":
            return self._is_printed(owner)
        if path.main_class not in path.classes or method.annotations:
            return True
        if method.name in ("main", "<init>", "<clinit>"):
            return True
        foreign = set(path.supertypes(owner)) - path.classes.keys() - {"java.lang.Object", "java.lang.Record"}
        return bool(foreign) and not method.flags & (STATIC | classfile.PRIVATE)

    def _is_printed(self, name: str) -> bool:
        for user in self.path.users_of([name]):
            for method in user.methods:
                for call in self.body(method).calls:
                    if call.owner.startswith("java.io.Print") and Type(name) in [
                        arg.type for arg in call.args
                    ]:
                        return True
        return False

    def _is_log_that_can_be_off(self, method: Member) -> bool:
        """Another implementation of the log does nothing."""
        for parent in self.path.supertypes(method.owner.name)[1:]:
            if re.search(r"Log(ger|ging)?(?![a-z])|Trace|Debug", short_name(parent)):
                for heir in self.path.subtypes(parent):
                    if any(twin.key == method.key and len(twin.code) in (1, 2) for twin in heir.methods):
                        return True
        return False

    def _is_lazy_message(self, made: Call) -> bool:
        """`log.debug(() -> ...)`"""
        for call in self.body(made.caller).calls:
            if re.match(r"(log|debug|trace)(?![a-z])", call.name):
                lambdas = [value for value in call.args if value.type == _FUNCTION and value.parts]
                if any(value.parts[0].call is made for value in lambdas):
                    return True
        return False

    def trace(
        self,
        starts: list[Source],
        is_open: Callable[[Value], bool],
        through: Callable[[Call], bool],
    ) -> Iterator[Source]:
        """Every value that the first ones may be or hold.

        It looks behind those that are open. A call's arguments pass to its result if `through` says so.
        """
        queue = deque(starts)
        seen = set()
        while queue:
            source = queue.popleft()
            mark = source.value, source.sure, source.returns_to[-1:]
            if mark not in seen:
                seen.add(mark)
                yield source
                if is_open(source.value):
                    queue += self._behind(source, through)

    def _behind(self, source: Source, through: Callable[[Call], bool]) -> Iterator[Source]:
        value, method, sure, returns_to = source
        sure = sure and not value.tested
        for part in value.parts:
            yield Source(part, method, sure, returns_to)
        if value.parameter is not None and returns_to:
            call, caller = returns_to[-1]
            yield Source(call.args[value.parameter], caller, sure, returns_to[:-1])
        elif value.parameter is not None:
            for call in self.callers(method):
                # A library that calls through an interface may never meet this implementation.
                direct = call.owner == method.owner.name or call.caller.owner.name in self.path.application
                yield Source(call.args[value.parameter], call.caller, sure and direct)
        if value.stored_in:
            yield from self._put_into(value.stored_in, sure)
        if (made := value.call) and through(made):
            for given in filter(None, [made.receiver, *made.args]):
                yield Source(given, method, sure, returns_to)
        elif made and made.name != "<init>" and len(returns_to) < 4:
            callee = self.path.resolve(made.owner, made.name, made.descriptor)
            if callee and not is_container(made.owner):
                for result in self.body(callee).results:
                    yield Source(result, callee, sure, (*returns_to, (made, method)))

    def _put_into(self, stored: Member, sure: bool) -> Iterator[Source]:
        """What its class assigns to a field, or adds to it. Only a static's first value is sure."""
        for writer in stored.owner.methods:
            is_first = writer.name == "<clinit>"
            if not is_first and not self._is_live(stored.owner, writer.name):
                continue
            body = self.body(writer)
            for name, assigned in body.stores:
                if name == stored.name:
                    yield Source(assigned, writer, sure and is_first)
            for call in body.calls:
                if call.receiver and call.receiver.stored_in is stored:
                    yield from (Source(added, writer, sure and is_first) for added in call.receiver.parts)


def _marks(user: ClassFile, owners: Collection[str], names: Collection[str]) -> set[bytes]:
    """Bytes of which a method's code holds one if it makes such a call, so that the rest need not be read."""
    marks = set()
    for index in user.constants(classfile.METHOD, classfile.INTERFACE_METHOD, classfile.HANDLE):
        is_handle = user.tag(index) == classfile.HANDLE
        method = user.operand(index, 1) if is_handle else index
        if user.member_name(method) in names and user.class_name(user.operand(method)) in owners:
            marks.add(b"\xba" if is_handle else index.to_bytes(2))  # 0xba is invokedynamic
    return marks


def is_container(owner: str) -> bool:
    return owner.startswith(("java.util.", "kotlin.collections.")) or ".common.collect." in owner


def _effects() -> dict[int, tuple[int, int, int]]:
    """For the instructions that move no reference of interest: length, slots popped, slots pushed."""
    on_ints_or_floats = [*range(96, 116, 2), *range(120, 132, 2)]
    rows = {
        (1, 0, 0): [0],
        (1, 0, 1): [*range(1, 9), 11, 12, 13, *range(26, 30), *range(34, 38)],
        (1, 0, 2): [9, 10, 14, 15, *range(30, 34), *range(38, 42)],
        (2, 0, 1): [16, 21, 23],
        (2, 0, 2): [22, 24],
        (3, 0, 1): [17],
        (3, 0, 2): [20],
        (1, 2, 1): [46, 48, 51, 52, 53, *on_ints_or_floats, 136, 137, 142, 144, 149, 150],
        (1, 2, 2): [47, 49, 117, 119, 138, 143],
        (2, 1, 0): [54, 56],
        (2, 2, 0): [55, 57],
        (1, 1, 0): [*range(59, 63), *range(67, 71), 87, 194, 195],
        (1, 2, 0): [*range(63, 67), *range(71, 75), 88],
        (1, 3, 0): [79, 81, 84, 85, 86],
        (1, 4, 0): [80, 82],
        (1, 4, 2): [*range(97, 116, 2), 127, 129, 131],
        (1, 1, 1): [116, 118, 134, 139, 145, 146, 147, 190],
        (1, 3, 2): [121, 123, 125],
        (3, 0, 0): [132],
        (1, 1, 2): [133, 135, 140, 141],
        (1, 4, 1): [148, 151, 152],
        (2, 1, 1): [188],
    }
    effects: dict[int, tuple[int, int, int]] = {}
    for effect, codes in rows.items():
        effects |= dict.fromkeys(codes, effect)
    return effects


_EFFECTS = _effects()
# dup and its kin: how many slots are copied, and how deep the copy goes.
_COPIES = {89: (1, 1), 90: (1, 2), 91: (1, 3), 92: (2, 2), 93: (2, 3), 94: (2, 4)}
_BRANCH_POPS = dict.fromkeys([*range(153, 159), 198, 199], 1) | dict.fromkeys(range(159, 167), 2)
_FUNCTION = Type("java.util.function.Function", (classfile.OBJECT,))  # stands for any lambda
_STRING, _CLASS = Type("java.lang.String"), Type("java.lang.Class")


def _slots(kind: Type) -> int:
    return {"void": 0, "long": 2, "double": 2}.get(kind.name, 1)


class _Frame(NamedTuple):
    stack: list[Value]
    locals: dict[int, Value]


class _Interpreter:
    def __init__(self, path: ClassPath, method: Member) -> None:
        self.path, self.method, self.file, self.code = path, method, method.owner, method.code
        self.body = Body()
        self.stack: list[Value] = []
        self.locals: dict[int, Value] = {}
        self.local_types = self.file.local_types(method) if method.code else {}
        self.waiting: dict[int, _Frame] = {}  # what forward jumps bring to their targets
        self.falls_through = True
        self.at = 0

    def run(self) -> Body:
        slot = 0
        if not self.method.flags & STATIC:
            self.locals[0] = Value(Type(self.file.name))
            slot = 1
        is_input = self.method.key == "main(java.lang.String[])"  # no caller says what it holds
        for index, kind in enumerate(self.method.generic.parameters):
            self.locals[slot] = Value(kind, parameter=None if is_input else index)
            slot += _slots(kind)
        handlers = set(self.file.handlers(self.method)) if self.code else set()
        while self.at < len(self.code):
            self._arrive(self.at in handlers)
            self.at += self._step(self.code[self.at])
        return self.body

    def _arrive(self, is_handler: bool) -> None:
        if self.falls_through and self.at in self.waiting:
            self._jump(0)
        if self.at in self.waiting:
            self.stack, self.locals = self.waiting.pop(self.at)
        elif not self.falls_through:
            self.stack = [Value()] if is_handler else []
        self.falls_through = True

    def _jump(self, offset: int) -> None:
        if offset < 0:
            return
        frame = self.waiting.get(self.at + offset)
        if frame is None:
            # Of a vast method only the first variables are kept, which bounds time and memory.
            kept = self.locals if len(self.locals) <= 200 else dict(list(self.locals.items())[:200])
            self.waiting[self.at + offset] = _Frame(self.stack[-200:], dict(kept))
            return
        frame.stack[:] = map(_either, frame.stack, self.stack)
        for slot, value in frame.locals.items():
            frame.locals[slot] = _either(value, self.locals.get(slot, value))

    def _pop(self, count: int = 1) -> Value:
        """The deepest of them. Code that only a backward jump reaches has lost its stack."""
        popped = self.stack[-count:] if count else []
        del self.stack[len(self.stack) - len(popped) :]
        return popped[0] if popped else Value()

    def _number(self, form: str, offset: int = 1) -> int:
        number: int = struct.unpack_from(form, self.code, self.at + offset)[0]
        return number

    def _step(self, op: int) -> int:
        """Does one instruction, and returns its length."""
        if op in _EFFECTS:
            length, pops, pushes = _EFFECTS[op]
            self._pop(pops)
            self.stack += [Value()] * pushes
            return length
        if op == 25 or op == 58:
            return self._variable(op == 58, self._number("B"), 2)
        if 42 <= op <= 45 or 75 <= op <= 78:
            return self._variable(op >= 75, op - (75 if op >= 75 else 42), 1)
        if 182 <= op <= 185:
            self._invoke(*self.file.member_reference(self._number(">H")), is_static=op == 184)
            return 5 if op == 185 else 3
        if 178 <= op <= 181:
            self._field(is_static=op < 180, is_store=op % 2 == 1)
            return 3
        if op in _COPIES:
            count, depth = _COPIES[op]
            self.stack[-depth:-depth] = self.stack[-count:]
            return 1
        if op in _BRANCH_POPS:
            self._pop(_BRANCH_POPS[op])
            self._jump(self._number(">h"))
            return 3
        if 167 <= op <= 177 or op in (191, 200, 201):
            return self._leave(op)
        return self._other(op)

    def _variable(self, is_store: bool, slot: int, length: int) -> int:
        if not is_store:
            self.stack.append(self.locals.get(slot) or Value())
        elif declared := self.local_types.get((slot, self.at + length)):
            self.locals[slot] = Value(declared, [self._pop()])
        else:
            self.locals[slot] = self._pop()
        return length

    def _leave(self, op: int) -> int:
        self.falls_through = op in (168, 201)  # jsr comes back
        if op in (167, 168, 200, 201):
            self._jump(self._number(">h" if op < 200 else ">i"))
            return 3 if op < 200 else 5
        if op == 176:
            self.body.results.append(self._pop())
        if op not in (170, 171):
            return 2 if op == 169 else 1
        self._pop()
        start = 4 - self.at % 4
        self._jump(self._number(">i", start))
        if op == 170:
            count = self._number(">i", start + 8) - self._number(">i", start + 4) + 1
        else:
            count = self._number(">i", start + 4)
        step = 4 if op == 170 else 8
        for row in range(count):
            self._jump(self._number(">i", start + 12 + step * row))
        return start + (12 if op == 170 else 8) + step * max(count, 0)

    def _other(self, op: int) -> int:
        if op == 18:  # ldc
            self.stack.append(self._constant(self._number("B")))
            return 2
        if op == 19:  # ldc_w
            self.stack.append(self._constant(self._number(">H")))
            return 3
        if op == 50:  # aaload
            self.stack.append(Value(parts=[self._pop(2)]))
        elif op == 83:  # aastore
            element = self._pop()
            self._pop(2).parts.append(element)
        elif op == 95:  # swap
            self.stack[-2:] = self.stack[-2:][::-1]
        elif op == 186:
            self._invoke_dynamic(self._number(">H"))
            return 5
        elif op == 196:
            return self._wide(self._number("B"))
        elif op in (187, 189, 192, 193, 197):
            self._with_class(op, self.file.class_type(self._number(">H")))
            return 4 if op == 197 else 3
        else:
            raise ValueError
        return 1

    def _wide(self, op: int) -> int:
        if op in (25, 58):
            return self._variable(op == 58, self._number(">H", 2), 4)
        self._step(op if op in _EFFECTS else 0)
        return 6 if op == 132 else 4

    def _with_class(self, op: int, kind: Type) -> None:
        value = Value(kind)
        if op == 189:  # anewarray
            self._pop()
            value = Value(Type("[", (kind,)))
            self.body.arrays.add(Type("[", (kind,)))
        elif op == 192:  # checkcast
            value.parts.append(self._pop())
            self.body.casts.append(value)
        elif op == 193:  # instanceof
            self._pop().tested = True
            value = Value()
        elif op == 197:  # multianewarray
            self._pop(self._number("B", 3))
            self.body.arrays.update([kind, *kind.args])
        self.stack.append(value)

    def _constant(self, index: int) -> Value:
        if self.file.tag(index) == classfile.STRING:
            text = self.file.text(self.file.operand(index))
            self.body.texts.add(text)
            return Value(_STRING, text=text)
        if self.file.tag(index) == classfile.CLASS:
            return Value(_CLASS, literal=self.file.class_type(index))
        return Value()

    def _field(self, *, is_static: bool, is_store: bool) -> None:
        owner, name, descriptor = self.file.member_reference(self._number(">H"))
        kind = read_signature(descriptor).types[0]
        if is_store:
            self.body.stores.append((name, self._pop(_slots(kind))))
        if not is_static:
            self._pop()
        if not is_store:
            declared = self.path.resolve(owner, name, descriptor) if descriptor[0] in "L[" else None
            value = Value(declared.type, stored_in=declared) if declared else Value(kind)
            self.stack += [value] * _slots(kind)

    def _arguments(self, descriptor: str) -> list[Value]:
        return [self._pop(_slots(kind)) for kind in reversed(read_signature(descriptor).parameters)][::-1]

    def _invoke(self, owner: str, name: str, descriptor: str, *, is_static: bool) -> None:
        args = self._arguments(descriptor)
        receiver = None if is_static else self._pop()
        call = Call(self.method, owner, name, descriptor, receiver, args)
        self.body.calls.append(call)
        kind = read_signature(descriptor).types[0]
        result = Value(kind, call=call)
        is_super_call = self.method.name == "<init>" and receiver is self.locals.get(0)
        if name == "<init>" and receiver and not is_super_call:
            receiver.call = call
        if is_container(owner):
            _pass_through_container(call, result)
        elif owner in ("java.lang.StringBuilder", "java.lang.StringBuffer") and receiver:
            _build_text(call, receiver, result)
        elif kind.name in ("java.lang.Iterable", "[") or is_container(kind.name) or self._is_generic(kind):
            declared = self.path.resolve(owner, name, descriptor)
            result.type = declared.type if declared else kind
        self.stack += [result] * _slots(kind)

    def _is_generic(self, kind: Type) -> bool:
        return kind.name in self.path.classes and self.path.classes[kind.name].mentions("Signature")

    def _invoke_dynamic(self, index: int) -> None:
        descriptor = self.file.name_and_descriptor(index)[1]
        factory, constants = self.file.bootstraps[self.file.operand(index)]
        args = self._arguments(descriptor)
        kind = read_signature(descriptor).types[0]
        result = Value(kind)
        if factory == "makeConcatWithConstants":
            result.text = self.file.text(self.file.operand(constants[0])).replace("\x02", HOLE)
        elif factory in ("metafactory", "altMetafactory"):
            result = self._lambda(constants, args)
        self.stack += [result] * _slots(kind)

    def _lambda(self, constants: tuple[int, ...], captured: list[Value]) -> Value:
        """It counts as a call of its body, and stands for what that returns."""
        owner, name, descriptor = self.file.member_reference(constants[1])
        used_as = read_signature(self.file.text(self.file.operand(constants[2])))
        args = captured + [Value(kind) for kind in used_as.parameters]
        extra = len(args) - len(read_signature(descriptor).parameters)
        if extra not in (0, 1):
            return Value()
        receiver = args.pop(0) if extra else None
        call = Call(self.method, owner, name, descriptor, receiver, args)
        self.body.calls.append(call)
        return Value(_FUNCTION, [Value(used_as.types[0], call=call)])


def _either(one: Value, other: Value) -> Value:
    return one if one is other else Value(parts=[one, other])


def _pass_through_container(call: Call, result: Value) -> None:
    args = call.args
    if call.name in ("put", "putIfAbsent", "entry", "singletonMap") or (
        call.name == "of" and "Map" in call.owner
    ):
        args = args[1::2]  # a key is written as text
    if _ADDERS.fullmatch(call.name) and call.receiver:
        if not call.descriptor.startswith("(Ljava/util/Comparator;"):
            call.receiver.parts += args
        if "Builder" in call.owner:
            result.parts.append(call.receiver)
    elif call.receiver and (_FROM_RECEIVER.fullmatch(call.name) or _collects_all(call)):
        result.parts.append(call.receiver)
    elif _FROM_ARGUMENTS.fullmatch(call.name):
        result.parts += args


def _collects_all(call: Call) -> bool:
    collector = call.args[0].call if call.name == "collect" and call.args else None
    if collector is None:
        return False
    return collector.name in _KEEPING_COLLECTORS or (
        collector.name == "groupingBy" and len(collector.args) == 1
    )


def _build_text(call: Call, builder: Value, result: Value) -> None:
    """Before Java 9, `"a/" + b` compiles to a chain of appends. The text so far rides on the type."""
    so_far = builder.type.args[0].name if builder.type and builder.type.args else ""
    if call.name == "append" and call.args:
        added = call.args[0].text
        so_far += HOLE if added is None else added
        result.type = Type(call.owner, (Type(so_far[:1000]),))
    elif call.name == "toString" and so_far:
        result.text = so_far
