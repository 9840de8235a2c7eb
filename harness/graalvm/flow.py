"""Where a value comes from: through callers, results and fields."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import NamedTuple

from harness.graalvm import classfile
from harness.graalvm.bytecode import LAMBDA, Call, Value, is_container, read_body
from harness.graalvm.classfile import PRIVATE, STATIC, ClassFile, ClassMember, Type, short_name
from harness.graalvm.classpath import ClassPath


class Origin(NamedTuple):
    value: Value
    method: ClassMember  # in which it stands
    sure: bool = True  # that it gets to where the trace began
    returns_to: tuple[tuple[Call, ClassMember], ...] = ()


class Flow:
    def __init__(self, path: ClassPath, is_live: Callable[[ClassFile, str], bool]) -> None:
        """`is_live` says whether the build holds a class's method of that name."""
        self.path, self._is_live = path, is_live
        self.body = cache(partial(read_body, path))
        self._callers: dict[ClassMember, list[Call]] = {}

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

    def callers(self, method: ClassMember) -> list[Call]:
        if method in self._callers:
            return self._callers[method]
        path, owner = self.path, method.owner.name
        supertypes, subtypes = [owner], []
        if method.name != "<init>" and not method.flags & PRIVATE:
            supertypes = [found.name for found in path.hierarchy(owner)]
            subtypes = [found.name for found in path.subtypes(owner)]
        callers = self._callers[method] = []
        for call in self.calls(dict.fromkeys(supertypes + subtypes), [method.name]):
            start = call.owner if call.owner in subtypes else owner
            if path.resolve(start, call.name, call.descriptor) is method:
                callers.append(call)
        return callers

    def may_never_run(self, method: ClassMember, depth: int = 3) -> bool:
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

    def _has_unseen_caller(self, method: ClassMember) -> bool:
        """Java itself, a framework, or whoever uses a jar that has no main class."""
        path, owner = self.path, method.owner.name
        if method.key == "toString()":
            return self._is_printed(owner)
        is_entry_point = method.name in ("main", "<init>", "<clinit>")
        if is_entry_point or method.annotations or path.main_class not in path.classes:
            return True
        foreign = set(path.supertypes(owner)) - path.classes.keys() - {"java.lang.Object", "java.lang.Record"}
        return bool(foreign) and not method.flags & (STATIC | PRIVATE)

    def _is_printed(self, name: str) -> bool:
        for user in self.path.users_of([name]):
            for method in user.methods:
                for call in self.body(method).calls:
                    printed = call.args if call.owner.startswith("java.io.Print") else []
                    if any(value.type == Type(name) for value in printed):
                        return True
        return False

    def _is_log_that_can_be_off(self, method: ClassMember) -> bool:
        """Another implementation of the log does nothing."""
        for parent in self.path.supertypes(method.owner.name)[1:]:
            if re.search(r"Log(ger|ging)?(?![a-z])|Trace|Debug", short_name(parent)):
                for subtype in self.path.subtypes(parent):
                    if any(
                        other.key == method.key and len(other.code) in (1, 2) for other in subtype.methods
                    ):
                        return True
        return False

    def _is_lazy_message(self, made: Call) -> bool:
        """`log.debug(() -> ...)`"""
        for call in self.body(made.caller).calls:
            if re.match(r"(log|debug|trace)(?![a-z])", call.name):
                lambdas = [value for value in call.args if value.type == LAMBDA and value.parts]
                if any(value.parts[0].call is made for value in lambdas):
                    return True
        return False

    def trace(
        self, starts: list[Origin], is_open: Callable[[Value], bool], through: Callable[[Call], bool]
    ) -> Iterator[Origin]:
        """Every value that the first ones may be or hold.

        It looks behind those that are open. A call's arguments pass to its result if `through` says so.
        """
        queue = deque(starts)
        seen = set()
        while queue:
            origin = queue.popleft()
            mark = origin.value, origin.sure, origin.returns_to[-1:]
            if mark not in seen:
                seen.add(mark)
                yield origin
                if is_open(origin.value):
                    queue += self._behind(origin, through)

    def _behind(self, origin: Origin, through: Callable[[Call], bool]) -> Iterator[Origin]:
        value, method, sure, returns_to = origin
        sure = sure and not value.tested
        for part in value.parts:
            yield Origin(part, method, sure, returns_to)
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
            is_first = writer.name == "<clinit>"
            if not is_first and not self._is_live(stored.owner, writer.name):
                continue
            body = self.body(writer)
            for name, assigned in body.stores:
                if name == stored.name:
                    yield Origin(assigned, writer, sure and is_first)
            for call in body.calls:
                if call.receiver and call.receiver.stored_in is stored:
                    yield from (Origin(added, writer, sure and is_first) for added in call.receiver.parts)


def _marks(user: ClassFile, owners: Collection[str], names: Collection[str]) -> set[bytes]:
    """Bytes of which a method's code holds one if it makes such a call, so that the rest need not be read."""
    marks = set()
    for index in user.constants(classfile.METHOD, classfile.INTERFACE_METHOD, classfile.HANDLE):
        is_handle = user.tag(index) == classfile.HANDLE
        method = user.operand(index, 1) if is_handle else index
        if user.member_name(method) in names and user.class_name(user.operand(method)) in owners:
            marks.add(b"\xba" if is_handle else index.to_bytes(2))  # 0xba is invokedynamic
    return marks
