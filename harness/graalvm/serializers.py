"""Follows types into Jackson, Gson and JSON-B, and names those whose members the library will not find."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.graalvm.classfile import (
    ABSTRACT,
    ENUM,
    OBJECT,
    PUBLIC,
    STATIC,
    SYNTHETIC,
    TRANSIENT,
    ClassFile,
    ClassMember,
    Type,
    annotation,
    classes_in,
    is_annotated,
    short_name,
)
from harness.graalvm.classpath import ClassPath, libraries, project_of
from harness.graalvm.flow import Call, Flow, Origin, Value, is_container
from harness.graalvm.gap import Entry, Gap, lacking, type_entry
from harness.graalvm.metadata import NativeBuild

_TOKENS = (".TypeReference", ".TypeToken")  # their argument is the type that is meant
_DESCRIBERS = ("java.lang.Class", "java.lang.reflect.Type", ".ParameterizedType", "JavaType", *_TOKENS)
_ROOT_CLASSES = ("java.lang.Object", "java.lang.Record", "java.lang.Enum")
_COLLECTIONS = ("List", "Set", "Map", "Collection", "Queue", "Deque")
_ANYTHING = ("java.lang.Object", "java.lang.Record", "java.io.Serializable", "java.lang.Iterable", "[")


class _Need(NamedTuple):
    members: list[ClassMember]  # any one of them will do
    types: list[Type] = []  # that are written or read in turn
    name: str = ""  # of the property


def serializer_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    for library in libraries()["serializers"]:
        yield from _Walk(build, flow, library).gaps()


class _Visit(NamedTuple):
    type: Type
    is_read: bool
    certain: bool
    chain: tuple[str, ...]
    asker: str  # the class at the start of the chain


class _Walk:
    def __init__(self, build: NativeBuild, flow: Flow, library: dict[str, Any]) -> None:
        self.build, self.path, self.flow, self.library = build, build.path, flow, library
        self.owns = re.compile(library["package"]).search  # of a class's name
        # In order, so that each run tells the same chain.
        self.owners = dict.fromkeys(self.path.with_subtypes(filter(self.owns, self.path.users)))
        self.needs = {"bean": _bean, "gson": _gson}[library["model"]]
        tuners = list(self._calls(library["tunes"]))
        self.is_tuned = any(call.caller.owner.name in self.path.application for call in tuners)
        self.custom: set[tuple[str, bool]] = set()  # a type with code of its own, and whether that reads
        self.mixed_in: set[str] = set()  # types whose annotations stand on another class
        self.has_factory = False
        self._find_custom_code()

    def gaps(self) -> Iterator[Gap]:
        seen: set[tuple[Type, bool]] = set()
        shapes: Counter[str] = Counter()
        # What is certain goes first, so that a type which is reached both ways counts as certain.
        queues: dict[bool, deque[_Visit]] = {True: deque(), False: deque()}
        for root in [*self._roots(is_read=False), *self._roots(is_read=True)]:
            queues[root.certain].append(root)
        while queue := queues[True] or queues[False]:
            visit = queue.popleft()
            name = visit.type.name
            if (visit.type, visit.is_read) in seen or (name in self.path.classes and shapes[name] > 200):
                continue
            seen.add((visit.type, visit.is_read))
            shapes[name] += 1
            for found in self._visit(visit):
                if isinstance(found, Gap):
                    yield found
                else:
                    queues[found.certain].append(found)

    def _calls(self, names: list[str]) -> Iterator[Call]:
        for call in self.flow.calls(self.owners, names):
            if not self.owns(call.caller.owner.name):
                yield call

    def _find_custom_code(self) -> None:
        for base in filter(self.owns, self.owners):
            if kind := re.search(r"(Serializer|Deserializer|Adapter|InstanceCreator)(Base)?$", base):
                for subtype in self.path.subtypes(base):
                    for parent in subtype.generic.types:
                        if parent.args and parent.name == base:
                            self._take_over(parent.args[0], kind[1])
        for call in self._calls(self.library["takes_over"]):
            if call.args and call.args[0].literal and "MixIn" in call.name:
                self.mixed_in.add(call.args[0].literal.name)
            elif call.args and call.args[0].literal:
                self._take_over(call.args[0].literal, call.name)
            elif "Factory" in call.name or "Modifier" in call.name:
                self.has_factory |= call.caller.owner.name in self.path.application

    def _take_over(self, kind: Type, by: str) -> None:
        if kind.name in self.path.classes and "InstanceCreator" not in by:
            role = by.removeprefix("add")
            if role != "Deserializer":
                self.custom.add((kind.name, False))
            if role != "Serializer":
                self.custom.add((kind.name, True))

    def _roots(self, *, is_read: bool) -> Iterator[_Visit]:
        starts = []
        names = self.library["reads" if is_read else "writes"]
        for call in self._calls(names):
            for parameter, value in zip(call.parameters, call.args, strict=True):
                if parameter.name.endswith(_DESCRIBERS) if is_read else parameter.name == "java.lang.Object":
                    starts.append(Origin(value, call.caller, not self.flow.may_never_run(call.caller)))
        if is_read:
            origins = self.flow.trace(starts, lambda value: not self._described(value), self._builds_a_type)
        else:
            origins = self.flow.trace(starts, self._is_open, self._wraps_its_arguments)
        for value, method, sure, _ in origins:
            kind = self._described(value) if is_read else value.type
            # Behind an open type the trace finds which of its subtypes are really written.
            if kind and not self.owns(method.owner.name):
                certain = sure and not self.has_factory
                if certain and method.owner.name in self.path.application:
                    certain = not self.flow.may_never_run(method)
                yield _Visit(kind, is_read, certain, (str(method),), method.owner.name)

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
        made = self.path.classes.get(call.owner)
        if call.name != "<init>" or not made or self._is_custom(made, is_read=False):
            return False
        constructor = made.member(call.name, call.descriptor)
        if not constructor or not any(map(self._is_vague, constructor.generic.parameters)):
            return False
        written = {need.name for need in self.needs(self.path, made, False) if need.types}
        kept = {value.parameter for name, value in self.flow.body(constructor).stores if name in written}
        if made.is_record:  # its constructor may copy them
            return len(written) >= len(call.args)
        return kept >= set(range(len(call.args)))

    def _is_open(self, value: Value) -> bool:
        if value.type is None or self._is_vague(value.type):
            return True
        return value.call is not None and self._wraps_its_arguments(value.call)

    def _is_vague(self, kind: Type) -> bool:
        if found := self.path.classes.get(kind.name):
            return bool(found.flags & ABSTRACT) and not self.owns(kind.name)
        if kind.name in _ANYTHING or is_container(kind.name):
            return not kind.args or self._is_vague(kind.args[-1])
        return kind.name.startswith(":")

    def _is_custom(self, found: ClassFile, is_read: bool) -> bool:
        """The library, or code that was written for this type, handles it without reflection."""
        if is_annotated(found, *_CODECS[is_read], "JsonAdapter", "JsonbTypeAdapter"):
            return False  # the library makes that code's class by reflection
        names = self.path.supertypes(found.name)
        if any((name, is_read) in self.custom or self.owns(name) for name in names):
            return True
        return self.path.superclasses(found.name)[-1].parent not in _ROOT_CLASSES

    def _visit(self, visit: _Visit) -> Iterator[Gap | _Visit]:
        kind = visit.type
        found = self.path.classes.get(kind.name)
        if kind.name == "[" and visit.is_read:
            yield from self._array_gap(visit)
        if kind.name in _ANYTHING or is_container(kind.name):
            yield from (visit._replace(type=inner) for inner in kind.args[-1:])
        elif found and (held := self._elements(found, kind)):
            yield visit._replace(type=held)
        elif found and not self._is_custom(found, visit.is_read):
            if visit.is_read or self.build.holds(found.name):
                yield from self._visit_class(visit, found)
        elif not found and "." in kind.name and project_of(kind.name) == project_of(visit.asker):
            gap = self._type_gap("class-path", visit, "is not on the class path; add its jar", [])
            yield gap._replace(owner=visit.asker)

    def _elements(self, found: ClassFile, kind: Type) -> Type | None:
        """What a class holds, if it is a collection or a map."""
        bound = self._bindings(kind)
        for owner in self.path.hierarchy(found.name):
            for parent in owner.generic.types:
                if parent.name.startswith("java.util.") and parent.name.endswith(_COLLECTIONS):
                    return _bound(parent.args[-1], bound[owner.name]) if parent.args else OBJECT
        return None

    def _bindings(self, kind: Type) -> defaultdict[str, dict[str, Type]]:
        """For a class and each of its supertypes, what its type variables stand for."""
        bound: defaultdict[str, dict[str, Type]] = defaultdict(dict)
        queue = [kind]
        for one in queue:
            if one.name not in bound and (found := self.path.classes.get(one.name)):
                bound[one.name] = dict(zip(found.generic.variables, one.args, strict=False))
                queue += [_bound(parent, bound[one.name]) for parent in found.generic.types]
        return bound

    def _visit_class(self, visit: _Visit, found: ClassFile) -> Iterator[Gap | _Visit]:
        needs = list(self.needs(self.path, found, visit.is_read))
        is_tuned = self.is_tuned or is_annotated(found, "JsonAutoDetect", "JsonbVisibility")
        if self.mixed_in.intersection(self.path.supertypes(found.name)):
            is_tuned, visit = True, visit._replace(certain=False)
        if is_tuned and not found.flags & ENUM:
            # Which members count is not known, so only a class that has none at all is certain to fail.
            fields = _instance_fields(self.path, found)
            anything = list(fields)
            for need in needs:
                anything += need.members
            needs = [_Need([], need.types, need.name) for need in needs] + [_Need(anything)]
            needs += [_Need([], [field.type], field.name) for field in fields]
        missing = defaultdict(list)
        bound = self._bindings(visit.type)
        for need in needs:
            if need.members and not any(map(self.build.has, need.members)):
                missing[need.members[0].owner].append(need.members[0])
            owner = need.members[0].owner.name if need.members else found.name
            step = ".".join(filter(None, [short_name(found.name), need.name]))
            for inner in need.types:
                yield visit._replace(
                    type=_bound(inner, bound[owner]),
                    chain=_longer(visit.chain, step),
                    certain=visit.certain and not is_tuned,
                )
        for owner_class, members in missing.items():
            chain = (*visit.chain, *dict.fromkeys(map(short_name, [found.name, owner_class.name])))
            gap = self._gap(visit._replace(chain=chain), owner_class, members)
            yield gap._replace(lacks="has no registered member") if is_tuned else gap
        yield from self._subtypes(visit, found)

    def _subtypes(self, visit: _Visit, found: ClassFile) -> Iterator[_Visit]:
        chain = _longer(visit.chain, short_name(found.name))
        declared = list(classes_in(annotation(found, "JsonSubTypes", "JsonbTypeInfo")))
        if not visit.is_read or is_annotated(found, "JsonTypeInfo"):
            declared += map(Type, found.permitted)
        for kind in declared:
            yield visit._replace(type=kind, chain=chain)
        # Which undeclared subtypes are written is not known. To guess among many, or twice over, is noise.
        is_open = not declared and found.flags & (ABSTRACT | ENUM) == ABSTRACT
        if is_open and visit.certain and not visit.is_read and found.name in self.path.application:
            names = [one.name for one in self.path.subtypes(found.name) if not re.search(r"\$\d", one.name)]
            if len(names) <= 20:
                yield from (visit._replace(type=Type(name), chain=chain, certain=False) for name in names)

    def _gap(self, visit: _Visit, owner: ClassFile, members: list[ClassMember]) -> Gap:
        kinds = ["Methods", "Fields"]
        if visit.is_read or any(member.name == "<init>" for member in members):
            kinds.insert(0, "Constructors")
        verb = "reads" if visit.is_read else "writes"
        more: dict[str, Any] = {}
        is_plain = not owner.flags & (ENUM | ABSTRACT) and not owner.is_record
        if visit.is_read and self.needs is _gson and is_plain and not owner.member("<init>", "()V"):
            more["unsafeAllocated"] = True
        return Gap(
            rule="serializer",
            cause=f"{self.library['name']} {verb} {{}} by reflection",
            name=owner.name,
            lacks=lacking(members),
            chain=visit.chain,
            certain=visit.certain,
            symptom=self.library["symptoms"][visit.is_read],
            entries=[type_entry(owner.name, *kinds, **more)],
            owner=owner.name,
            asker=visit.asker,
        )

    def _array_gap(self, visit: _Visit) -> Iterator[Gap]:
        name = str(visit.type)
        element = name.rstrip("[]")
        if element not in self.path.classes or name in self.build.by_name or self._is_created(visit.type):
            return
        gap = self._type_gap("array", visit, "is not registered", [type_entry(name, unsafeAllocated=True)])
        yield gap._replace(certain=visit.certain and not self.build.holds(name), asker=visit.asker)

    def _type_gap(self, rule: str, visit: _Visit, lacks: str, entries: list[Entry]) -> Gap:
        """A warning about the visited type as a whole."""
        words, name = libraries()["rules"][rule], str(visit.type)
        cause, chain = f"{self.library['name']} {words['cause']}", (*visit.chain, short_name(name))
        return Gap(rule, cause, name, lacks, chain, words["symptom"], entries, owner=name.rstrip("[]"))

    def _is_created(self, array: Type) -> bool:
        element = str(array).rstrip("[]")
        names = [element, *("[" * depth + f"L{element};" for depth in range(1, 5))]
        for user in self.path.users_of(names):
            for method in user.methods:
                may_create = b"\xbd" in method.code or b"\xc5" in method.code  # anewarray, multianewarray
                is_live = may_create and self.build.is_live(user, method.name)
                if is_live and array in self.flow.body(method).arrays:
                    return True
        return False


def _longer(chain: tuple[str, ...], step: str) -> tuple[str, ...]:
    return (*chain, step) if len(chain) < 8 else (*chain[:3], "...", *chain[-3:], step)


def _bound(kind: Type, variables: dict[str, Type]) -> Type:
    """With its variables filled in. A type that grows at each step is cut short."""
    args = tuple(_bound(inner, variables) for inner in kind.args)
    filled = variables.get(kind.name) or Type(kind.name, args)
    return filled if len(repr(filled)) < 2000 else Type(filled.name)


def _instance_fields(path: ClassPath, found: ClassFile) -> list[ClassMember]:
    fields = []
    for owner in path.superclasses(found.name):
        fields += [field for field in owner.fields if not field.flags & (STATIC | SYNTHETIC | TRANSIENT)]
    return fields


def _constructors_of(path: ClassPath, kinds: list[Type]) -> Iterator[_Need]:
    """The library makes the classes that an annotation names."""
    for found in path.classes_named(kind.name for kind in kinds):
        if constructor := found.member("<init>", "()V"):
            yield _Need([constructor])


def _record_needs(path: ClassPath, found: ClassFile, is_read: bool) -> Iterator[_Need]:
    """Java lists a record's components only if every accessor is registered."""
    components = _instance_fields(path, found)
    keys = {f"{field.name}()" for field in components}
    if is_read:
        parameters = ",".join(str(field.erased.types[0]) for field in components)
        keys.add(f"<init>({parameters})")
    return (_Need([method]) for method in found.methods if method.key in keys)


def _gson(path: ClassPath, found: ClassFile, is_read: bool) -> Iterator[_Need]:
    if (adapter := annotation(found, "JsonAdapter")) is not None:
        yield from _constructors_of(path, list(classes_in(adapter)))
        return
    if found.flags & ENUM:
        yield from (_Need([field]) for field in found.fields if field.flags & ENUM)
        return
    if found.is_record:
        yield from _record_needs(path, found, is_read)
    # It needs no constructor, as it can allocate an object without one.
    fields = _instance_fields(path, found)
    for field in [field for field in fields if is_annotated(field, "Expose")] or fields:
        adapters = list(classes_in(annotation(field, "JsonAdapter")))
        yield from _constructors_of(path, adapters)
        yield _Need([field], [] if adapters else [field.type], field.name)


_EXPLICIT = ("JsonProperty", "JsonGetter", "JsonSetter", "JsonAnyGetter", "JsonAnySetter", "JsonUnwrapped")
_CODECS = {
    False: ("JsonSerialize", "JsonbTypeSerializer"),
    True: ("JsonDeserialize", "JsonbTypeDeserializer"),
}


def _codec(path: ClassPath, on: list[Any], is_read: bool) -> tuple[dict[str, Type], list[_Need]]:
    """The classes that annotations put in charge of a type or a property, by role, and what they need."""
    roles: dict[str, Type] = {}
    for one in on:
        elements = annotation(one, *_CODECS[is_read], "JsonbTypeAdapter") or {}
        roles |= {role: value for role, value in elements.items() if isinstance(value, Type)}
    made = [kind for role, kind in roles.items() if not role.endswith(("as", "As", "builder"))]
    return roles, list(_constructors_of(path, made))


def _bean(path: ClassPath, found: ClassFile, is_read: bool) -> Iterator[_Need]:
    """Jackson and JSON-B: getters, setters, public fields, and what an annotation marks."""
    hierarchy = path.hierarchy(found.name)
    members = []
    for owner in hierarchy:
        members += [member for member in owner.methods + owner.fields if not member.flags & SYNTHETIC]
    roles, needs = _codec(path, hierarchy[::-1], is_read)
    yield from needs
    if roles.keys() - {"keyUsing", "builder"} or is_annotated(found, "JsonIgnoreType"):
        yield _Need([], [roles["as"]] if "as" in roles else [])
        return
    creators = [m for m in found.methods if is_annotated(m, "JsonCreator", "JsonbCreator")]
    values = [member for member in members if is_annotated(member, "JsonValue")]
    if values and not (is_read and creators):
        yield _Need(values, [values[0].type], values[0].name)
        return
    if found.flags & ENUM:
        yield from (_Need([field]) for field in found.fields if is_annotated(field, "JsonProperty"))
        yield from (_Need([creator]) for creator in creators if is_read)
        return
    if builder := path.classes.get(roles.get("builder", Type("")).name):
        yield _Need(builder.constructors)
        yield _Need([method for method in builder.methods if len(method.erased.parameters) == 1])
        yield from (_Need([], [field.type], field.name) for field in _instance_fields(path, builder))
        return
    if found.is_record:
        yield from _record_needs(path, found, is_read and not creators)
    elif is_read and not creators and not found.flags & ABSTRACT:
        plain = found.member("<init>", "()V")
        creators = [plain] if plain else found.constructors
    if is_read and creators:
        parameters = creators[0].generic.parameters if len(creators) == 1 else []
        yield _Need(creators, parameters)
    is_filled = is_read and (found.is_record or any(creator.erased.parameters for creator in creators))
    ignored = (annotation(found, "JsonIgnoreProperties") or {}).get("value")
    for name, group in _properties(members).items():
        if not (isinstance(ignored, list) and name in [str(one).lower() for one in ignored]):
            yield from _property_needs(path, group, is_read, is_filled)


class _Property(NamedTuple):
    getters: list[ClassMember]
    setters: list[ClassMember]
    fields: list[ClassMember]


def _properties(members: list[ClassMember]) -> dict[str, _Property]:
    groups: defaultdict[str, _Property] = defaultdict(lambda: _Property([], [], []))
    for member in members:
        if member.flags & STATIC or member.name.startswith("<"):
            continue
        arity, result = len(member.erased.parameters), member.type.name
        named = re.fullmatch(r"(get|set|is)(.+)", member.name)
        prefix, name = named.groups() if named else ("", member.name)
        if member.is_field:
            groups[member.name.lower()].fields.append(member)
        elif arity == 0 and member.owner.is_record and member.owner.member(member.name):
            groups[member.name.lower()].getters.append(member)
        elif arity == 0 and result != "void" and (prefix == "get" or (prefix, result) == ("is", "boolean")):
            groups[name.lower()].getters.append(member)
        elif arity == 1 and prefix == "set":
            groups[name.lower()].setters.append(member)
        elif is_annotated(member, *_EXPLICIT):
            group = groups[member.name.lower()]
            (group.setters if arity else group.getters).append(member)
    return groups


def _property_needs(path: ClassPath, group: _Property, is_read: bool, is_filled: bool) -> Iterator[_Need]:
    """`is_filled` says that a constructor sets the properties."""
    everything = [*group.getters, *group.setters, *group.fields]
    found = [annotation(member, *_EXPLICIT, "JsonbProperty") for member in everything]
    marks = [mark for mark in found if mark is not None]
    if any(is_annotated(m, "JsonIgnore", "JsonbTransient", "JsonBackReference") for m in everything):
        return
    other_way = "READ_ONLY" if is_read else "WRITE_ONLY"
    if any(mark.get("access") == other_way for mark in marks):
        return
    fields = [field for field in group.fields if not field.flags & TRANSIENT]
    shown = [member for member in group.getters + fields if marks or member.flags & PUBLIC]
    members = shown
    if is_read:
        members = group.setters + (fields if shown else [])
        members = [member for member in members if marks or member.flags & PUBLIC or shown]
    if not members:
        return
    roles, needs = _codec(path, everything, is_read)
    yield from needs
    first = members[0]
    kinds = [(first.generic.parameters or [first.type])[-1]]
    if roles:
        kinds = [kind for role, kind in roles.items() if role in ("as", "contentAs")]
    for member in everything:
        kinds += classes_in(annotation(member, "JsonSubTypes"))
    name = group.fields[0].name if group.fields else first.name
    yield _Need([] if is_filled and not group.setters else members, kinds, name)
