"""Where a value comes from: within a method's bytecode, and through callers, results and fields.

A method is read once from top to bottom, so what only a later turn of a loop brings is not seen.
"""

import re
import struct
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.graalvm import classfile
from harness.graalvm.classfile import ClassMember, Flag, Type, read_signature, short_name
from harness.graalvm.classpath import ClassPath, libraries
from harness.graalvm.metadata import NativeBuild

HOLE = "\x01"  # in a text, the part that is known only at run time
LAMBDA = Type("java.util.function.Function", (classfile.OBJECT,))  # stands for any lambda
_HOLDERS = ("java.lang.Iterable", "[")
_LOGS = re.compile(r"(log|debug|trace)(?![a-z])")
STRING, CLASS = Type("java.lang.String"), Type("java.lang.Class")


@dataclass(eq=False, slots=True)
class Value:
    type: Type | None = None
    parts: list["Value"] = field(default_factory=list)  # what it may be, or may hold
    text: str | None = None
    literal: Type | None = None  # of `X.class`
    parameter: int | None = None
    call: "Call | None" = None  # that returned it, or that constructed it
    stored_in: ClassMember | None = None
    tested: bool = False  # by instanceof, so some types may take another path

    @property
    def is_passed_on(self) -> bool:
        return bool(self.parts) or self.parameter is not None


@dataclass(eq=False, slots=True)
class Call:
    caller: ClassMember
    owner: str
    name: str
    descriptor: str
    receiver: Value | None
    args: list[Value]

    @property
    def parameters(self) -> list[Type]:
        return read_signature(self.descriptor).parameters


def is_container(owner: str) -> bool:
    return owner.startswith(("java.util.", "kotlin.collections.")) or ".common.collect." in owner


def is_collection(name: str) -> bool:
    return bool(re.fullmatch(r"java\.util\..*(List|Set|Map|Collection|Queue|Deque)", name))


class _Instruction(NamedTuple):
    name: str
    length: int
    pops: int
    pushes: int
    action: str


@cache
def _instructions() -> dict[int, _Instruction]:
    table = {}
    for line in Path(__file__).with_name("instructions.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            opcode, name, length, pops, pushes, action = line.split()
            table[int(opcode)] = _Instruction(name, int(length), int(pops), int(pushes), action)
    return table


def _slots(kind: Type) -> int:
    return {"void": 0, "long": 2, "double": 2}.get(kind.name, 1)


class Body:
    """What a method's code does with its values."""

    def __init__(self, path: ClassPath, method: ClassMember) -> None:
        self.path, self.method, self.file, self.code = path, method, method.owner, method.code
        self.calls: list[Call] = []
        self.results: list[Value] = []
        self.stores: list[tuple[str, Value]] = []  # by the field's name
        self.casts: list[Value] = []
        self.created: set[Type] = set()  # objects and arrays
        self.texts: set[str] = set()
        self.stack: list[Value] = []
        self.locals: dict[int, Value] = {}
        self.waiting: dict[int, tuple[list[Value], dict[int, Value]]] = {}  # what forward jumps bring there
        self.at, self.falls_through = 0, True
        with self.file.reading():
            self.local_types = self.file.local_types(method) if method.code else {}
            self._run()

    def _run(self) -> None:
        if not self.method.flags & Flag.STATIC:
            self.locals[0] = Value(Type(self.file.name))
        slot = len(self.locals)
        is_input = self.method.key == "main(java.lang.String[])"  # no caller says what it holds
        for index, kind in enumerate(self.method.generic.parameters):
            self.locals[slot] = Value(kind, parameter=None if is_input else index)
            slot += _slots(kind)
        while self.at < len(self.code):
            if self.falls_through and self.at in self.waiting:
                self._jump(0)
            if self.at in self.waiting or not self.falls_through:
                self.stack, self.locals = self.waiting.pop(self.at, ([], self.locals))
            self.at += self._step(_instructions()[self.code[self.at]])

    def _jump(self, offset: int) -> None:
        if offset < 0:
            return
        if (target := self.at + offset) not in self.waiting:
            # Of a vast method only the first variables are kept, which bounds time and memory.
            self.waiting[target] = self.stack[-200:], dict(islice(self.locals.items(), 200))
            return
        stack, variables = self.waiting[target]
        stack[:] = map(_either, stack, self.stack)
        for slot, value in variables.items():
            variables[slot] = _either(value, self.locals.get(slot, value))

    def _pop(self, count: int = 1) -> Value:
        """The deepest of them. A handler, and code that only a backward jump reaches, start with no stack."""
        popped = self.stack[-count:] if count else []
        del self.stack[len(self.stack) - len(popped) :]
        return popped[0] if popped else Value()

    def _number(self, form: str, offset: int = 1) -> int:
        return int(struct.unpack_from(form, self.code, self.at + offset)[0])

    def _step(self, op: _Instruction) -> int:
        """Does one instruction, and returns its length."""
        self.falls_through = op.action not in ("goto", "switch", "areturn", "stop")
        match op.action:
            case "plain":
                self._pop(op.pops)
                self.stack += [Value()] * op.pushes
            case "load" | "store":
                self._variable(op, int(op.name[-1]) if op.length == 1 else self._number("B"), op.length)
            case "invoke":
                self._invoke(is_static=op.name == "invokestatic")
            case "invokedynamic":
                self._invoke_dynamic(self._number(">H"))
            case "field":
                self._field(is_static=op.name.endswith("static"), is_store=op.name.startswith("put"))
            case "copy":
                self.stack[-op.pops : -op.pops] = self.stack[op.pops - op.pushes :]
            case "branch" | "goto":
                self._pop(op.pops)
                self._jump(self._number(">h" if op.length == 3 else ">i"))
            case "constant":
                self.stack.append(self._constant(self._number("B" if op.length == 2 else ">H")))
            case "class":
                self.stack.append(self._with_class(op.name, self.file.class_type(self._number(">H"))))
            case "areturn":
                self.results.append(self._pop())
            case "aaload":
                self.stack.append(Value(parts=[self._pop(2)]))
            case "aastore":
                element = self._pop()
                self._pop(2).parts.append(element)
            case "swap":
                self.stack[-2:] = self.stack[-2:][::-1]
            case "switch":
                return self._switch(is_table=op.name == "tableswitch")
            case "wide":
                widened = _instructions()[self._number("B")]
                if widened.action in ("load", "store"):
                    self._variable(widened, self._number(">H", 2), 4)
                elif widened.action == "plain":
                    self._step(widened)
                return 6 if widened.name == "iinc" else 4
        return op.length

    def _variable(self, op: _Instruction, slot: int, length: int) -> None:
        if op.action == "load":
            self.stack.append(self.locals.get(slot) or Value())
        else:
            declared = self.local_types.get((slot, self.at + length))
            self.locals[slot] = Value(declared, [self._pop()]) if declared else self._pop()

    def _switch(self, *, is_table: bool) -> int:
        self._pop()
        start = 4 - self.at % 4
        self._jump(self._number(">i", start))
        rows, header, row_size = self._number(">i", start + 4), 8, 8
        if is_table:  # that number is its lowest case, and the highest follows
            rows, header, row_size = self._number(">i", start + 8) - rows + 1, 12, 4
        for row in range(rows):
            self._jump(self._number(">i", start + 12 + row_size * row))
        return start + header + row_size * max(rows, 0)

    def _with_class(self, name: str, kind: Type) -> Value:
        value = Value(kind)
        if name == "anewarray":
            self._pop()
            value.type = Type("[", (kind,))
            self.created.add(value.type)
        elif name == "multianewarray":
            self._pop(self._number("B", 3))
            self.created.update([kind, *kind.args])
        elif name == "new":
            self.created.add(kind)
        elif name == "checkcast":
            value.parts.append(self._pop())
            self.casts.append(value)
        elif name == "instanceof":
            self._pop().tested = True
            value.type = None
        return value

    def _constant(self, index: int) -> Value:
        if self.file.tag(index) == classfile.STRING:
            text = self.file.text(self.file.operand(index))
            self.texts.add(text)
            return Value(STRING, text=text)
        if self.file.tag(index) == classfile.CLASS:
            return Value(CLASS, literal=self.file.class_type(index))
        return Value()

    def _field(self, *, is_static: bool, is_store: bool) -> None:
        owner, name, descriptor = self.file.member_reference(self._number(">H"))
        kind = read_signature(descriptor).types[0]
        if is_store:
            self.stores.append((name, self._pop(_slots(kind))))
        if not is_static:
            self._pop()
        if not is_store:
            declared = self.path.resolve(owner, name, descriptor) if descriptor[0] in "L[" else None
            value = Value(declared.type, stored_in=declared) if declared else Value(kind)
            self.stack += [value] * _slots(kind)

    def _arguments(self, descriptor: str) -> list[Value]:
        return [self._pop(_slots(kind)) for kind in reversed(read_signature(descriptor).parameters)][::-1]

    def _invoke(self, *, is_static: bool) -> None:
        owner, name, descriptor = self.file.member_reference(self._number(">H"))
        args = self._arguments(descriptor)
        receiver = None if is_static else self._pop()
        call = Call(self.method, owner, name, descriptor, receiver, args)
        self.calls.append(call)
        kind = read_signature(descriptor).types[0]
        result = Value(kind, call=call)
        is_super_call = self.method.name == "<init>" and receiver is self.locals.get(0)
        if name == "<init>" and receiver and not is_super_call:
            receiver.call = call
        found = self.path.classes.get(kind.name)
        if is_container(owner):
            _pass_through_container(call, result)
        elif owner in ("java.lang.StringBuilder", "java.lang.StringBuffer") and receiver:
            _build_text(call, receiver, result)
        elif kind.name in _HOLDERS or is_container(kind.name) or (found and found.mentions("Signature")):
            declared = self.path.resolve(owner, name, descriptor)
            result.type = declared.type if declared else kind
        self.stack += [result] * _slots(kind)

    def _invoke_dynamic(self, index: int) -> None:
        descriptor = self.file.member_reference(index)[2]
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
        call = Call(self.method, owner, name, descriptor, args[0] if extra else None, args[extra:])
        self.calls.append(call)
        return Value(LAMBDA, [Value(used_as.types[0], call=call)])


def _either(one: Value, other: Value) -> Value:
    return one if one is other else Value(parts=[one, other])


def _pass_through_container(call: Call, result: Value) -> None:
    methods, args = libraries()["containers"], call.args
    if call.name in methods["takes_keys"] or (call.name == "of" and "Map" in call.owner):
        args = args[1::2]  # a key is written as text
    collector = args[0].call if call.name == "collect" and args else None
    is_grouping = collector and collector.name == "groupingBy" and len(collector.args) == 1
    keeps_all = is_grouping or (collector and collector.name in methods["collects_all"])
    if call.name in methods["adds"] and call.receiver:
        if not call.descriptor.startswith("(Ljava/util/Comparator;"):
            call.receiver.parts += args
        if "Builder" in call.owner:
            result.parts.append(call.receiver)
    elif call.receiver and (call.name in methods["returns_content"] or keeps_all):
        result.parts.append(call.receiver)
    elif call.name in methods["returns_arguments"]:
        result.parts += args


def _build_text(call: Call, builder: Value, result: Value) -> None:
    """Before Java 9, `"a/" + b` compiles to a chain of appends. The text so far rides on the type."""
    so_far = builder.type.args[0].name if builder.type and builder.type.args else ""
    if call.name == "append" and call.args:
        so_far += HOLE if call.args[0].text is None else call.args[0].text
        result.type = Type(call.owner, (Type(so_far[:1000]),))
    elif call.name == "toString" and so_far:
        result.text = so_far


class Origin(NamedTuple):
    value: Value
    method: ClassMember  # in which it stands
    sure: bool = True  # that it gets to where the trace began
    returns_to: tuple[tuple[Call, ClassMember], ...] = ()


class Flow:
    def __init__(self, build: NativeBuild) -> None:
        self.build, self.path = build, build.path
        self.body = cache(partial(Body, self.path))
        self.callers = cache(self._callers)
        self.is_created = cache(self._is_created)

    def calls(self, owners: Collection[str], names: Collection[str]) -> Iterator[Call]:
        """The calls of these methods in live code."""
        for user in self.path.users_of(owners):
            if not self.build.holds(user.name) or not any(map(user.mentions, names)):
                continue
            called = [one for name in names for one in user.called.get(name, [])]
            marks = {mark for owner, mark in called if owner in owners}
            for method in user.methods if marks else []:
                if any(mark in method.code for mark in marks) and self.build.is_live(method):
                    yield from (c for c in self.body(method).calls if c.name in names and c.owner in owners)

    def _is_created(self, kind: Type) -> bool:
        """Whether live code makes an object, or an array, of this type."""
        element, opcodes = str(kind).rstrip("[]"), b"[\xbd\xc5]" if kind.args else b"\xbb"  # that create
        for user in self.path.users_of([element, *("[" * depth + f"L{element};" for depth in range(1, 5))]):
            likely = [method for method in user.methods if re.search(opcodes, method.code)]
            if any(kind in self.body(method).created for method in filter(self.build.is_live, likely)):
                return True
        return False

    def _callers(self, method: ClassMember) -> list[Call]:
        path, owner = self.path, method.owner.name
        supertypes, subtypes = [owner], []
        if method.name != "<init>" and not method.flags & Flag.PRIVATE:
            supertypes = [found.name for found in path.hierarchy(owner)]
            subtypes = [found.name for found in path.subtypes(owner)]
        starts = dict.fromkeys(supertypes, owner) | {name: name for name in subtypes}  # of the search for it
        calls = self.calls(starts, [method.name])
        return [one for one in calls if path.resolve(starts[one.owner], one.name, one.descriptor) is method]

    def may_never_run(self, method: ClassMember, depth: int = 3) -> bool:
        """Whether nothing calls it, or it only serves a log, which perhaps no input switches on."""
        if (is_log := self._is_log_that_can_be_off(method)) or not depth:
            return is_log
        if not (calls := self.callers(method)):
            return not self._has_unseen_caller(method)
        idle = (self._is_lazy_message(call) or self.may_never_run(call.caller, depth - 1) for call in calls)
        return len(calls) < 10 and all(idle)

    def _has_unseen_caller(self, method: ClassMember) -> bool:
        """Java itself, a framework, or whoever uses a jar that has no main class."""
        path, owner = self.path, method.owner.name
        if method.key == "toString()":
            bodies = (self.body(one) for user in path.users_of([owner]) for one in user.methods)
            prints = (one for body in bodies for one in body.calls if one.owner.startswith("java.io.Print"))
            return any(value.type == Type(owner) for call in prints for value in call.args)
        is_entry_point = method.name in ("main", "<init>", "<clinit>")
        if is_entry_point or method.annotations or path.main_class not in path.classes:
            return True
        foreign = set(path.supertypes(owner)) - path.classes.keys() - {"java.lang.Object", "java.lang.Record"}
        return bool(foreign) and method.is_virtual

    def _is_log_that_can_be_off(self, method: ClassMember) -> bool:
        """Another implementation of the log does nothing."""
        for parent in self.path.supertypes(method.owner.name)[1:]:
            if re.search(r"Log(ger|ging)?(?![a-z])|Trace|Debug", short_name(parent)):
                others = (other for subtype in self.path.subtypes(parent) for other in subtype.methods)
                if any(other.key == method.key and len(other.code) in (1, 2) for other in others):
                    return True
        return False

    def _is_lazy_message(self, made: Call) -> bool:
        """`log.debug(() -> ...)`"""
        logs = [call for call in self.body(made.caller).calls if _LOGS.match(call.name)]
        lambdas = [value for call in logs for value in call.args if value.type == LAMBDA and value.parts]
        return any(value.parts[0].call is made for value in lambdas)

    def trace(
        self, starts: list[Origin], is_open: Callable[[Value], bool], through: Callable[[Call], bool]
    ) -> Iterator[Origin]:
        """Every value that the first ones may be or hold.

        It looks behind those that are open. A call's arguments pass to its result if `through` says so.
        """
        queue, seen = deque(starts), set()
        while queue:
            origin = queue.popleft()
            if (mark := (origin.value, origin.sure, origin.returns_to[-1:])) not in seen:
                seen.add(mark)
                yield origin
                if is_open(origin.value):
                    queue += self._behind(origin, through)

    def _behind(self, origin: Origin, through: Callable[[Call], bool]) -> Iterator[Origin]:
        value, method, sure, returns_to = origin
        sure = sure and not value.tested
        yield from (Origin(part, method, sure, returns_to) for part in value.parts)
        if value.parameter is not None and returns_to:
            call, caller = returns_to[-1]
            yield Origin(call.args[value.parameter], caller, sure, returns_to[:-1])
        elif value.parameter is not None:
            for call in self.callers(method):
                # A library that calls through an interface may never meet this implementation.
                direct = call.owner == method.owner.name or call.caller.owner.name in self.path.application
                yield Origin(call.args[value.parameter], call.caller, sure and direct)
        if value.stored_in:
            yield from self._put_into(value.stored_in, sure)
        if (made := value.call) and through(made):
            for given in filter(None, [made.receiver, *made.args]):
                yield Origin(given, method, sure, returns_to)
        elif made and made.name != "<init>" and len(returns_to) < 4:
            callee = self.path.resolve(made.owner, made.name, made.descriptor)
            if callee and not is_container(made.owner):
                for result in self.body(callee).results:
                    yield Origin(result, callee, sure, (*returns_to, (made, method)))

    def _put_into(self, stored: ClassMember, sure: bool) -> Iterator[Origin]:
        """What its class assigns to a field, or adds to it. Only a static's first value is sure."""
        for writer in stored.owner.methods:
            if not (is_first := writer.name == "<clinit>") and not self.build.is_live(writer):
                continue
            body = self.body(writer)
            values = [assigned for name, assigned in body.stores if name == stored.name]
            for call in body.calls:
                if call.receiver and call.receiver.stored_in is stored:
                    values += call.receiver.parts
            yield from (Origin(value, writer, sure and is_first) for value in values)
