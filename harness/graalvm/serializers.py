"""Follows types into Jackson, Gson and JSON-B, and names those whose members the library will not find."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from harness.graalvm.classfile import OBJECT, ClassFile, ClassMember, Flag, Type, classes_in, short_name
from harness.graalvm.classpath import libraries, project_of
from harness.graalvm.flow import Call, Flow, Origin, Value, is_collection, is_container
from harness.graalvm.gap import Gap, lacking, type_entry
from harness.graalvm.members import Bean, Gson, Model, Use, directions_of

_TOKENS = (".TypeReference", ".TypeToken")  # their argument is the type that is meant
_DESCRIBERS = ("java.lang.Class", "java.lang.reflect.Type", ".ParameterizedType", "JavaType", *_TOKENS)
_ROOT_CLASSES = ("java.lang.Object", "java.lang.Record", "java.lang.Enum")
_ANYTHING = ("java.lang.Object", "java.lang.Record", "java.io.Serializable", "java.lang.Iterable", "[")


def serializer_gaps(flow: Flow) -> Iterator[Gap]:
    for library in libraries()["serializers"]:
        owned = list(filter(re.compile(library["package"]).search, flow.path.users))
        for is_read in (False, True):
            yield from _Walk(flow, library, owned, is_read).gaps()


class _Visit(NamedTuple):
    type: Type
    certain: bool
    chain: tuple[str, ...]
    asker: str  # the class at the start of the chain

    def then(self, step: str, kind: Type, certain: bool = True) -> "_Visit":
        chain = self.chain if len(self.chain) < 8 else (*self.chain[:3], "...", *self.chain[-3:])
        return _Visit(kind, self.certain and certain, (*chain, step), self.asker)


class _Walk:
    """All that one library writes, or all that it reads."""

    def __init__(self, flow: Flow, library: dict[str, Any], owned: list[str], is_read: bool) -> None:
        self.flow, self.build, self.path = flow, flow.build, flow.path
        self.library, self.is_read, self.is_gson = library, is_read, library["model"] == "gson"
        self.owns = re.compile(library["package"]).search  # of a class's name
        # In order, so that each run tells the same chain.
        self.owners = dict.fromkeys(self.path.with_subtypes(owned))
        self.settings = self._settings()
        self.model = partial(Gson if self.is_gson else Bean, flow, library, self.settings, is_read)
        self.mix_ins: dict[str, str] = {}  # for a type, the class on which its annotations stand
        self.custom, self.perhaps_custom = self._find_custom_code()

    def gaps(self) -> Iterator[Gap]:
        seen: defaultdict[str, set[Type]] = defaultdict(set)
        # What is certain goes first, so that a type which is reached both ways counts as certain.
        queues: dict[bool, deque[_Visit]] = {True: deque(), False: deque()}
        for root in self._roots():
            queues[root.certain].append(root)
        while queue := queues[True] or queues[False]:
            visit = queue.popleft()
            shapes = seen[visit.type.name]
            if visit.type in shapes or (visit.type.name in self.path.classes and len(shapes) > 200):
                continue
            shapes.add(visit.type)
            for found in self._visit(visit):
                if isinstance(found, Gap):
                    yield found
                else:
                    queues[found.certain].append(found)

    def _calls(self, names: list[str]) -> list[Call]:
        return [call for call in self.flow.calls(self.owners, names) if not self.owns(call.caller.owner.name)]

    def _settings(self) -> set[str]:
        """The methods, constants and modules by which the application configures the library."""
        names = [name for role in ("tunes", "renames", "replaces", "selects") for name in self.library[role]]
        users = [user for user in self.path.users_of(self.owners) if user.name in self.path.application]
        named = [name for name in names if any(user.mentions(name) for user in users)]
        used = {call.name for call in self._calls(named) if call.caller.owner.name in self.path.application}
        modules = {short_name(name) for user in users for name in user.references}.intersection(names)
        own = set(map(short_name, self.owners)).intersection(self.library["selects"])
        return used | modules | own | set(filter(str.isupper, named))

    def _find_custom_code(self) -> tuple[set[str], set[str]]:
        """The types that code of their own handles without reflection, and those that it may."""
        sure, likely, registered = set(), set(), set()
        for call in self._calls(self.library["takes_over"]):
            target, code = (call.args[0].literal, call.args[-1]) if call.args else (None, Value())
            types = self.path.supertypes((code.type or OBJECT).name)
            registered.update(types)
            lambdas = [part.call.descriptor for part in code.parts if part.call]
            directions = directions_of(" ".join([call.name, *types, *lambdas]))
            if (name := target.name if target else "") and "MixIn" in call.name:
                self.mix_ins[name] = (code.literal or OBJECT).name
            elif self.is_read in directions:
                sure.update(self.path.with_subtypes([name]) if "Hierarchy" in call.name else [name])
            elif not directions:
                likely.add(name)
        for base in [name for name in self.owners if self.owns(name) and self.is_read in directions_of(name)]:
            for own in self.path.subtypes(base):
                handled = [one.args[0].name for one in own.generic.types if one.name == base and one.args]
                if own.name in registered or own.name not in self.path.application:
                    sure.update(handled)
                elif handled and (own.annotations or self.flow.is_created(Type(own.name))):
                    likely.update(handled)
        if not self.is_read and not self.is_gson:  # a serializer of Jackson's serves the subtypes too
            sure = set(self.path.with_subtypes(sure & self.path.classes.keys()))
        return sure, set(self.path.with_subtypes((sure | likely) & self.path.classes.keys()))

    def _roots(self) -> Iterator[_Visit]:
        starts = []
        for call in self._calls(self.library["reads" if self.is_read else "writes"]):
            for parameter, value in zip(call.parameters, call.args, strict=True):
                is_given = parameter.name.endswith(_DESCRIBERS) if self.is_read else parameter == OBJECT
                if is_given and not (self.is_read and call.owner.endswith("Writer")):
                    starts.append(Origin(value, call.caller, not self.flow.may_never_run(call.caller)))
        through = self._builds_a_type if self.is_read else self._wraps_its_arguments
        for value, method, sure, _ in self.flow.trace(starts, self._is_open, through):
            kind = self._described(value) if self.is_read else value.type
            # Behind an open type the trace finds which of its subtypes are really written.
            if kind and not self.owns(method.owner.name):
                certain = sure and self.settings.isdisjoint(self.library["replaces"])
                if certain and method.owner.name in self.path.application:
                    certain = not self.flow.may_never_run(method)
                yield _Visit(kind, certain, (str(method),), method.owner.name)

    def _described(self, value: Value) -> Type | None:
        """The type that a Class, a TypeReference or the like stands for."""
        if value.literal or not value.type:
            return value.literal
        found = self.path.classes.get(value.type.name)
        for kind in [value.type, *(found.generic.types if found else [])]:
            is_token = kind.name.endswith(_TOKENS) and kind.args
            if is_token and (kind is not value.type or not self._is_vague(kind.args[0])):
                return kind.args[0]
        return None

    def _builds_a_type(self, call: Call) -> bool:
        return call.owner in self.owners and call.name.startswith(("construct", "get"))

    def _wraps_its_arguments(self, call: Call) -> bool:
        """`new Envelope(payload)`, where a property of an open type is written as it was given."""
        constructor = call.name == "<init>" and self.path.resolve(call.owner, call.name, call.descriptor)
        if not constructor or not any(map(self._is_vague, constructor.generic.parameters)):
            return False
        uses = [] if self._is_custom(constructor.owner, self.custom) else self.model(constructor.owner).uses()
        written = [use for use in uses if use.member and use.types]
        names = {use.name for use in written} | {use.member.name for use in written if use.member}
        kept = {value.parameter for name, value in self.flow.body(constructor).stores if name in names}
        if constructor.owner.is_record:  # its constructor may copy them
            return len(written) >= len(call.args)
        return kept >= set(range(len(call.args)))

    def _is_open(self, value: Value) -> bool:
        if self.is_read:
            return not self._described(value)
        is_vague = value.type is None or self._is_vague(value.type)
        return is_vague or (value.call is not None and self._wraps_its_arguments(value.call))

    def _is_vague(self, kind: Type) -> bool:
        if found := self.path.classes.get(kind.name):
            return bool(found.flags & Flag.ABSTRACT) and not self.owns(kind.name)
        if kind.name in _ANYTHING or is_container(kind.name):
            return not kind.args or self._is_vague(kind.args[-1])
        return kind.name.startswith(":")

    def _is_custom(self, found: ClassFile, among: set[str]) -> bool:
        """The library, or code that was written for this type, handles it without reflection."""
        is_handled = found.name in among or any(map(self.owns, self.path.supertypes(found.name)))
        return is_handled and not self._has_codec(found)  # which the library makes by reflection

    def _has_codec(self, found: ClassFile) -> bool:
        return not self.model(found).marks(found.annotations).keys().isdisjoint(self.library["codecs"])

    def _visit(self, visit: _Visit) -> Iterator[Gap | _Visit]:
        kind, name = visit.type, str(visit.type)
        found, element = self.path.classes.get(name), name.rstrip("[]")
        chain, by = (*visit.chain, short_name(name)), self.library["name"]
        is_read_array = self.is_read and name != element and element in self.path.classes
        if is_read_array and name not in self.build.by_name and not self.flow.is_created(kind):
            entries = [type_entry(name, unsafeAllocated=True)]
            certain = visit.certain and not self.build.holds(name)
            yield Gap("array", name, "is not registered", chain, entries, element, certain, visit.asker, by)
        if kind.name in _ANYTHING or is_container(kind.name):
            yield from (visit._replace(type=inner) for inner in kind.args[-1:])
            for key in self.path.classes_named(inner.name for inner in kind.args[:-1]):
                # A key is text, which only the likes of an enum or of @JsonValue get by reflection.
                is_enum = bool(key.flags & Flag.ENUM) and (self.is_read or not self.is_gson)
                if key.flags & Flag.ENUM or self.is_read or any(map(self.model(key).is_marked, key.members)):
                    yield visit._replace(type=Type(key.name), certain=visit.certain and is_enum)
        elif found:
            if not self._is_custom(found, self.custom) and (self.is_read or self.build.holds(name)):
                yield from self._visit_class(visit, self.model(found))
                yield from self._subtypes(visit, found)
        elif "." in name and project_of(name) == project_of(visit.asker):
            lacks = "is not on the class path; add its jar"
            yield Gap("class-path", name, lacks, chain, [], visit.asker, by=by)

    def _visit_class(self, visit: _Visit, model: Model) -> Iterator[Gap | _Visit]:
        found = model.found
        bound: dict[str, Type] = {}  # it and its supertypes, with the arguments that they get from it
        queue = [visit.type]
        for one in queue:
            if one.name not in bound and (owner := self.path.classes.get(one.name)):
                queue += [_bound(parent, owner, one) for parent in owner.generic.types]
            bound.setdefault(one.name, one)
        collections = [kind for kind in bound.values() if is_collection(kind.name)]
        yield from (visit._replace(type=kind) for kind in collections[:1])
        if collections and not self._has_codec(found) and not any(map(model.is_marked, found.members)):
            uses = list(model.constructors(visit.type)) if self.is_read else []
            missing = {use.member: "" for use in uses if use.member and not self.build.has(use.member)}
        else:
            is_foreign = collections or self.path.superclasses(found.name)[-1].parent not in _ROOT_CLASSES
            if is_foreign or self._is_custom(found, self.perhaps_custom) or bound.keys() & self.mix_ins:
                visit = visit._replace(certain=False)
            uses, missing = self._judge(model)
        for use in uses:
            owner = use.member.owner if use.member else found
            step = ".".join(filter(None, [short_name(found.name), use.name]))
            for inner in use.types:
                yield visit.then(step, _bound(inner, owner, bound.get(owner.name, OBJECT)), not use.doubt)
        for owner in dict.fromkeys(member.owner for member in missing):
            members = [member for member in missing if member.owner is owner]
            yield self._gap(visit, owner, members, missing[members[0]])

    def _judge(self, model: Model) -> tuple[list[Use], dict[ClassMember, str]]:
        """What the library uses, and what of that is missing, each with its doubt."""
        uses, owners = list(model.uses()), self.path.hierarchy(model.found.name)
        doubts = [use.doubt for use in uses if use.doubt and not (use.member or use.name)]
        if not model.found.flags & Flag.ENUM:
            doubts += [f"the application uses {one}" for one in self.library["tunes"] if one in self.settings]
        if mix_ins := list(filter(None, map(self.mix_ins.get, self.path.supertypes(model.found.name)))):
            doubts, owners = ["it has a mix-in"], owners + self.path.classes_named(mix_ins)
        if not doubts:
            return uses, model.compare(uses)
        # Which members count is not known. Only to have none, or no way to make the object, is sure to fail.
        marks = (model.marks(one.annotations) or any(map(model.is_marked, one.members)) for one in owners)
        may_be_empty = not self.is_read and all(use.doubt for use in uses) and any(marks)
        uses += [use for owner in owners for use in model.candidates(owner)]
        members = [use.member for use in uses if use.member]
        creators = [one for one in members if one.name == "<init>" or one.flags & Flag.STATIC]
        needed = creators if self.is_read and creators and not self.is_gson else members
        doubt = doubts[0] if any(map(self.build.has, needed)) or may_be_empty else ""
        missing = {member: doubt for member in members if not self.build.has(member)}
        return [use._replace(doubt=doubts[0]) for use in uses], missing

    def _subtypes(self, visit: _Visit, found: ClassFile) -> Iterator[_Visit]:
        step, marks = short_name(found.name), self.model(found).marks(found.annotations)
        declared = list(classes_in([marks.get("JsonSubTypes"), marks.get("JsonTypeInfo")]))
        if not self.is_read or "JsonTypeInfo" in marks:
            declared += map(Type, found.permitted)
        yield from (visit.then(step, kind) for kind in declared)
        # Which undeclared subtypes are met is not known. To guess among many, or twice over, is noise.
        is_open = not declared and found.flags & (Flag.ABSTRACT | Flag.ENUM) == Flag.ABSTRACT
        if is_open and visit.certain and found.name in self.path.application:
            names = [one.name for one in self.path.subtypes(found.name) if not re.search(r"\$\d", one.name)]
            if len(names) <= 20 and not self._has_codec(found):
                yield from (visit.then(step, Type(name), certain=False) for name in names)

    def _gap(self, visit: _Visit, owner: ClassFile, members: list[ClassMember], doubt: str) -> Gap:
        is_marked = self.model(owner).is_marked
        is_made = self.is_read or any(one in members or is_marked(one) for one in owner.constructors)
        kinds = ["Constructors", "Methods", "Fields"] if is_made else ["Methods", "Fields"]
        more = {"unsafeAllocated": True} if owner.allocation in members else {}
        name, entries = owner.name, [type_entry(owner.name, *kinds, **more)]
        lacks, certain = lacking(members) + (f", but {doubt}" if doubt else ""), visit.certain and not doubt
        chain = (*visit.chain, *dict.fromkeys(map(short_name, [visit.type.name, name])))
        by = f"{self.library['name']} {'reads' if self.is_read else 'writes'}"
        symptom = self.library["symptoms"][self.is_read]
        return Gap("serializer", name, lacks, chain, entries, name, certain, visit.asker, by, symptom)


def _bound(kind: Type, owner: ClassFile, given: Type) -> Type:
    """With the owner's variables filled in from `given`. A type that grows at each step is cut short."""
    variables = dict(zip(owner.generic.variables, given.args, strict=False))
    args = tuple(_bound(inner, owner, given) for inner in kind.args)
    filled = variables.get(kind.name) or Type(kind.name, args)
    return filled if len(repr(filled)) < 2000 else Type(filled.name)
