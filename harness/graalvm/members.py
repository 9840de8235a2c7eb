"""Which members of a class Jackson, JSON-B and Gson use. `nox -s serializers` checks all but JSON-B."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

from harness.graalvm.classfile import Annotations, ClassFile, ClassMember, Flag, Type, classes_in, short_name
from harness.graalvm.flow import Flow, is_collection

_FROM_SCALAR = r"(?i)(<init>|valueOf|fromString)\((java\.\w+\.)?(String|int(eger)?|long|double|boolean)\)"
_BOTH_WAYS = r"\.(Type|Jsonb)Adapter\b"
_PREPARED, _RENAMED = "its property may be left out", "it depends on the naming strategy"
_CONFLICT = "it depends on whether its accessors conflict"
_ROLES = (["getter", "field", "parameter", "setter"], ["parameter", "setter", "field", "getter"])


class Use(NamedTuple):
    member: ClassMember | None  # with none, a doubt is about the whole class
    name: str = ""  # of the property
    types: Sequence[Type] = ()  # that are written or read in turn
    doubt: str = ""  # why the library may do without it
    detail: str = ""  # what else decides the result
    is_called: bool = True  # if not, the library only has to see it

    @property
    def effect(self) -> object:
        """Equal for two uses with one result. A method leads to the same code as its override."""
        key = self.member.name if self.member and self.member.is_virtual else self.member
        return key, self.name, self.detail


def directions_of(names: str) -> set[bool]:
    """Whether code of these types writes (False) or reads (True) in the library's place."""
    patterns = {False: r"Serializ(er|ationContext)", True: r"Deserializ(er|ationContext)"}
    return {is_read for is_read, own in patterns.items() if re.search(rf"{own}|{_BOTH_WAYS}", names)}


@dataclass
class Model:
    """One class, as one library writes or reads it."""

    flow: Flow
    library: dict[str, Any]
    settings: set[str]  # those of the library's that the application uses
    is_read: bool
    found: ClassFile
    sees: Callable[[ClassMember], bool] = lambda _: True  # as on a JVM

    def uses(self) -> Iterator[Use]:
        raise NotImplementedError

    def compare(self, uses: list[Use]) -> dict[ClassMember, str]:
        """What is missing, with any doubt: the uses on a JVM, beside those of what the build lists."""
        build, path = self.flow.build, self.flow.path
        # An object of an abstract type is of a subtype, in which an override will do.
        subtypes = path.subtypes(self.found.name) if self.found.flags & Flag.ABSTRACT else []
        overrides = {one.key for sub in subtypes for one in sub.methods if one.is_virtual and build.has(one)}
        if not (changed := self._changed(uses, lambda member: member.key in overrides)):
            return {}
        causes = [use.member for use in changed if use.member and not build.has(use.member)]
        owners = [*path.hierarchy(self.found.name), *(use.member.owner for use in uses if use.member)]
        unseen = [one for owner in dict.fromkeys(owners) for one in owner.members if not build.lists(one)]
        for more in (filter(self.is_marked, unseen), unseen):  # until entries for their classes would do
            mended = {member.owner for member in causes}
            if self._changed(uses, lambda one: one.key in overrides or one.owner in mended):  # noqa: B023
                causes += more
        return dict.fromkeys(causes, min(use.doubt for use in changed))

    def _changed(self, uses: list[Use], is_given: Callable[[ClassMember], bool]) -> list[Use]:
        build = self.flow.build
        built = list(replace(self, sees=lambda member: build.lists(member) or is_given(member)).uses())
        differences = {use.effect for use in uses} ^ {use.effect for use in built}
        calls = [use for use in built if use.member and use.is_called and not is_given(use.member)]
        changed = [use for use in uses + built if use.effect in differences]
        return changed + [use for use in calls if use.member and not build.has(use.member)]

    def candidates(self, owner: ClassFile) -> Iterator[Use]:
        """What it might use, if it is configured in a way that is not known."""
        left_out = Flag.STATIC | (0 if "excludeFieldsWithModifiers" in self.settings else Flag.TRANSIENT)
        for member in self.seen(owner):
            if member.is_field and not member.flags & left_out:
                yield Use(member, member.name, [member.type])
            elif member.name != "<init>" or owner is self.found:
                is_accessor = re.fullmatch(self.library["accessors"][self.is_read], member.key)
                if self.is_marked(member) or (is_accessor and not member.flags & Flag.ABSTRACT):
                    yield Use(member)

    def seen(self, owner: ClassFile) -> list[ClassMember]:
        return [member for member in owner.members if not member.flags & Flag.SYNTHETIC and self.sees(member)]

    def marks(self, annotations: Annotations) -> Annotations:
        """The library's own by simple name, with those that one of the application's stands for."""
        pattern, synonyms = self.library["annotations"], self.library["synonyms"]
        for bundle in self.flow.path.classes_named(annotations):
            if any(name.endswith(".JacksonAnnotationsInside") for name in bundle.annotations):
                annotations = bundle.annotations | annotations
        own = {short_name(name): annotations[name] for name in annotations if re.search(pattern, name)}
        return {synonyms.get(name, name): elements for name, elements in own.items()}

    def is_marked(self, member: ClassMember) -> bool:
        return any(map(self.marks, [member.annotations, *member.parameter_annotations]))

    def constructors(self, kinds: Any) -> Iterator[Use]:
        """The library makes the classes that an annotation names."""
        for made in self.flow.path.classes_named(kind.name for kind in classes_in(kinds)):
            if (plain := made.plain_constructor) and self.sees(plain) and not made.flags & Flag.ABSTRACT:
                yield Use(plain)

    def components(self) -> list[Use]:
        """GraalVM lists a record's components only if it lists every accessor."""
        keys = {f"{field.name}()" for field in self.found.components}
        return [Use(member, is_called=False) for member in self.seen(self.found) if member.key in keys]


class Gson(Model):
    def uses(self) -> Iterator[Use]:
        found, adapter = self.found, self.marks(self.found.annotations).get("JsonAdapter")
        yield from self.constructors(adapter)
        if self._takes_over(adapter) or re.search(r"\$\d\w*$", found.name):  # a local class is null
            return
        if found.flags & Flag.ENUM:
            yield from (Use(member) for member in self.seen(found) if member.flags & Flag.ENUM)
            return
        if found.is_record:
            yield from self.components()
            yield from (use._replace(is_called=self.is_read) for use in self.constructors(Type(found.name)))
        else:
            yield from self._creation()
        for member in chain.from_iterable(map(self.seen, self.flow.path.superclasses(found.name))):
            if member.is_field and not member.flags & (Flag.STATIC | Flag.TRANSIENT):
                yield from self._field(member)

    def _takes_over(self, adapter: Any) -> bool:
        names = [name for kind in classes_in(adapter) for name in self.flow.path.supertypes(kind.name)]
        return self.is_read in directions_of(" ".join(names))

    def _creation(self) -> Iterator[Use]:
        """With no constructor Gson allocates the object. GraalVM allows that if the class is made anyway."""
        build, found, constructor = self.flow.build, self.found, self.found.plain_constructor
        if not self.is_read or found.flags & Flag.ABSTRACT:
            return
        is_made = any(map(build.has, found.constructors)) or self.flow.is_created(Type(found.name))
        if constructor and self.sees(constructor):
            # It may do nothing. But under "type" Gson finds it, and then cannot call it.
            is_spare = len(constructor.code) <= 5 and (build.image or (is_made and not build.is_modern))
            may_allocate = is_spare or build.has(found.allocation)
            yield Use(constructor, doubt="Gson may allocate the object instead" if may_allocate else "")
        elif not constructor and not build.image:
            doubt = "only --exact-reachability-metadata needs that of a class that is made anyway"
            yield Use(found.allocation, doubt=doubt if is_made else "")
        elif not constructor and not is_made:
            yield Use(found.allocation, doubt="the audit cannot read that from an image")

    def _field(self, field: ClassMember) -> Iterator[Use]:
        marks, doubt = self.marks(field.annotations), ""
        way, adapter = "deserialize" if self.is_read else "serialize", marks.get("JsonAdapter")
        is_exposed = "Expose" in marks and marks["Expose"].get(way, True)
        if "excludeFieldsWithoutExposeAnnotation" in self.settings and not is_exposed:
            doubt = "a Gson that asks for @Expose leaves it out"
        yield from (use._replace(doubt=doubt) for use in self.constructors(adapter))
        types = [] if self._takes_over(adapter) else [field.type]
        kind = self.flow.path.classes.get(field.type.name)
        if adapter and types and kind and "JsonAdapter" in self.marks(kind.annotations):
            bare = replace(self, found=kind)
            uses = [Use(None, field.name, types), *bare._creation()]
            uses += chain.from_iterable(map(bare.candidates, self.flow.path.superclasses(kind.name)))
            yield from (use._replace(doubt="a field's adapter may displace its type's") for use in uses)
            types = []
        yield Use(field, field.name, types, doubt, is_called=not field.owner.is_record)
        if field.owner.is_record and not self.is_read:
            yield Use(field.owner.member(field.name, f"(){field.descriptor}"), field.name, doubt=doubt)


class _Accessor(NamedTuple):
    role: str  # one of _ROLES
    member: ClassMember
    marks: Annotations
    type: Type
    own_name: str = ""  # which links it to the others of its property
    name: str | None = None  # that an annotation gives, or "" if one only includes it
    is_visible: bool = True


class _Creator(NamedTuple):
    member: ClassMember
    parameters: list[_Accessor] | None  # None if it takes a single value, such as a string
    is_explicit: bool


class Bean(Model):
    """Jackson, and JSON-B as far as it is alike."""

    def uses(self) -> Iterator[Use]:
        codec = self._codec(self._on_class)
        yield from self._helpers(self._on_class)
        if codec.keys() & {"using", "converter", "value"}:
            return
        if codec.get("as", Type(self.found.name)).name != self.found.name:
            yield Use(None, types=[codec["as"]])
        elif "builder" in codec and codec["builder"].name in self.flow.path.classes:
            builder = replace(self, found=self.flow.path.classes[codec["builder"].name])
            options = builder._on_class.get("JsonPOJOBuilder", {})
            key = f"{options.get('buildMethodName', 'build')}()"
            yield from (Use(member) for member in builder._members if member.key == key)
            yield from builder._class_uses(str(options.get("withPrefix", "with")))
        else:
            yield from self._class_uses("set")

    @cached_property
    def _supertypes(self) -> list[ClassFile]:
        """In the order in which their annotations count: a class's interfaces come before its superclass."""
        path, order = self.flow.path, []
        for owner in path.superclasses(self.found.name):
            order += [owner, *(one for name in owner.parents[1:] for one in path.hierarchy(name))]
        return order

    @cached_property
    def _on_class(self) -> Annotations:
        return _merged([self.marks(owner.annotations) for owner in self._supertypes])

    @cached_property
    def _members(self) -> dict[ClassMember, Annotations]:
        """An override has the annotations of what it overrides. A field only hides another."""
        alike = defaultdict(list)
        for member in chain.from_iterable(map(self.seen, self._supertypes)):
            if not member.flags & Flag.STATIC and member.name != "<init>":
                alike[member.key].append(member)
        members = {}
        for group in alike.values():
            marks = [self.marks(member.annotations) for member in (group[:1] if group[0].is_field else group)]
            members[min(group, key=lambda member: member.flags & Flag.ABSTRACT)] = _merged(marks)
        return members

    @cached_property
    def _bridged(self) -> set[str]:
        """`set(T)` and `set(Row)` may be one method."""
        methods = chain.from_iterable(owner.methods for owner in self._supertypes)
        return {one.name for one in methods if any(kind.name[0] == ":" for kind in one.generic.parameters)}

    def _codec(self, marks: Annotations) -> dict[str, Type]:
        """The classes that are put in charge of a type or a property, by role."""
        own = "JsonDeserialize" if self.is_read else "JsonSerialize"
        elements = marks.get("JsonbTypeAdapter") or marks.get(own, {})
        roles = {role: kind for role, kind in elements.items() if isinstance(kind, Type)}
        return {role: kind for role, kind in roles.items() if not kind.name.endswith(("$None", ".Void"))}

    def _helpers(self, marks: Annotations) -> Iterator[Use]:
        made = [kind for role, kind in self._codec(marks).items() if not re.search("[aA]s$|builder", role)]
        yield from self.constructors([made, marks.get("JsonNaming"), marks.get("JsonTypeIdResolver")])
        for helper in self.flow.path.classes_named(kind.name for kind in made):
            converters = [one.args for one in helper.generic.types if len(one.args) == 2]  # <In, Out>
            yield from (Use(None, types=[args[not self.is_read]]) for args in converters)

    def _class_uses(self, prefix: str) -> Iterator[Use]:
        values = [member for member, marks in self._members.items() if "JsonValue" in marks][:1]
        creators = list(self._creators())
        is_object = self._on_class.get("JsonFormat", {}).get("shape") == "OBJECT" and not self.is_read
        yield from self.components()
        for name in sorted(self._on_class.keys() - set(self.library["on_classes"])):
            yield Use(None, doubt=f"the audit does not model @{name}")
        # Even to write a record, newer versions look for its constructor. Their own classes tell which it is.
        is_newer, is_known = "PotentialCreators" in self.settings, "POJOPropertiesCollector" in self.settings
        if self.found.is_record and self.library["name"] == "Jackson" and (is_newer or not is_known):
            doubt = "" if is_newer else "only Jackson 2.18 or later needs that"
            uses = [] if self.is_read else self.constructors(Type(self.found.name))
            yield from (use._replace(doubt=doubt, is_called=False) for use in uses)
        if values and not self.is_read:
            yield from self._property_uses("", values[0], self._members[values[0]], values[0].type)
        elif self.found.flags & Flag.ENUM and not is_object:
            factories = [creator.member for creator in creators if creator.is_explicit and self.is_read]
            methods = [Use(one, types=one.generic.parameters) for one in factories or values]
            yield from methods or self._constants()
        elif self.is_read:
            yield from self._read_uses(creators, prefix, is_value=bool(values))
        else:
            yield from self._bean_uses(creators, prefix)

    def _constants(self) -> Iterator[Use]:
        for member in self.seen(self.found):
            marks = self.marks(member.annotations) if member.flags & Flag.ENUM else {}
            is_renamed = (self._name(marks) or member.name) != member.name
            if is_renamed or (self.is_read and marks.keys() & {"JsonAlias", "JsonEnumDefaultValue"}):
                yield Use(member, is_called=False)

    def _creators(self) -> Iterator[_Creator]:
        found, path = self.found, self.flow.path
        for method in self.seen(found):
            is_constructor = method.name == "<init>" and not found.flags & (Flag.ABSTRACT | Flag.ENUM)
            is_factory = method.flags & Flag.STATIC and path.extends(method.type.name, found.name)
            marks = self.marks(method.annotations)
            mode = marks.get("JsonCreator", {}).get("mode")
            if method.is_field or not (is_constructor or is_factory) or mode == "DISABLED":
                continue
            parameters = list(self._parameters(method, marks))
            names = [parameter.own_name for parameter in parameters]
            is_visible = self._is_visible(method, "creator") and not self.found.is_record
            if marks.keys() & {"JsonCreator", "ConstructorProperties"}:
                is_single = mode == "DELEGATING" or (names == [""] and mode != "PROPERTIES")
                yield _Creator(method, None if is_single else parameters, is_explicit=True)
            elif is_constructor and (method is self.found.plain_constructor or (is_visible and all(names))):
                yield _Creator(method, parameters, is_explicit=False)
            elif is_visible and re.fullmatch(_FROM_SCALAR, method.key):
                yield _Creator(method, None, is_explicit=False)

    def _parameters(self, creator: ClassMember, on_creator: Annotations) -> Iterator[_Accessor]:
        components = self.found.components if creator is self.found.plain_constructor else []
        names = _texts(on_creator.get("ConstructorProperties")) or [one.name for one in components]
        for at, kind in enumerate(creator.generic.parameters):
            marks = _merged(list(map(self.marks, creator.parameter_annotations[at : at + 1])))
            given = self._name(marks) or ("@" if "JacksonInject" in marks else None)
            own = names[at] if at < len(names) else given or ""
            yield _Accessor("parameter", creator, marks, kind, own, given)

    def _read_uses(self, creators: list[_Creator], prefix: str, *, is_value: bool) -> Iterator[Use]:
        """One creator takes an object. Only those that are marked, or else the likeliest, are certain."""
        creators.sort(key=lambda one: (not one.parameters, not one.is_explicit, one.member.name == "<init>"))
        whole = [creator for creator in creators if creator.parameters is not None][:1]
        single = [creator for creator in creators if creator.parameters is None]
        by_odds = single + whole if is_value else whole + single
        likely = [creator for creator in by_odds if creator.is_explicit] or by_odds[:1]
        for creator in by_odds:
            uses = [Use(creator.member, types=[] if creator in whole else creator.member.generic.parameters)]
            for use in [*uses, *self._bean_uses(whole, prefix)] if creator in whole else uses:
                yield use if creator in likely else use._replace(doubt="it depends on the input")
        if single and not whole:  # it prepares the properties all the same
            yield Use(None, "*", [one for use in self._bean_uses([], prefix) for one in use.types], _PREPARED)
        is_unnamed = any(not one.own_name for creator in whole for one in creator.parameters or [])
        is_unmade = not creators and not self.found.flags & Flag.ABSTRACT
        if is_unnamed or is_unmade or "kotlin.Metadata" in self.found.annotations:
            yield Use(None, doubt="a module chooses the constructor")

    def _is_visible(self, member: ClassMember, kind: str) -> bool:
        level = self._on_class.get("JsonAutoDetect", {}).get(f"{kind}Visibility", "DEFAULT")
        if level == "DEFAULT":
            level = "ANY" if kind in self.library["need_not_be_public"] else "PUBLIC_ONLY"
        shown = {"PUBLIC_ONLY": Flag.PUBLIC, "PROTECTED_AND_PUBLIC": Flag.PUBLIC | Flag.PROTECTED}
        is_open = level == "ANY" or (level == "NON_PRIVATE" and not member.flags & Flag.PRIVATE)
        return is_open or bool(member.flags & shown.get(str(level), 0))

    def _name(self, marks: Annotations, *, is_read: bool = True) -> str | None:
        for mark in ("JsonSetter" if is_read else "JsonGetter", "JsonProperty"):
            if name := marks.get(mark, {}).get("value"):
                return str(name)
        return "" if marks.keys() & self.library["include"][is_read] else None

    def _accessor(self, member: ClassMember, marks: Annotations, prefix: str) -> _Accessor | None:
        parameters, own = member.generic.parameters, member.name
        role, kind, start = "getter", "getter", "get"
        if member.is_field:
            role, kind, start = "field", "field", ""
        elif len(parameters) == 1:
            role, kind, start = "setter", "setter", prefix
        elif parameters or member.type.name == "void":
            return None
        elif own.startswith("is") and member.type.name in ("boolean", "java.lang.Boolean"):
            kind, start = "isGetter", "is"
        name = self._name(marks, is_read=self.is_read if member.is_field else role == "setter")
        is_transient = member.is_field and member.flags & Flag.TRANSIENT
        is_visible = name is not None or (self._is_visible(member, kind) and not is_transient)
        if not member.is_field and not (role == "getter" and self.found.is_record and self.found.member(own)):
            if own.startswith(start) and own != start:
                own = re.sub(r"^[A-Z]+", lambda capitals: capitals[0].lower(), own.removeprefix(start))
            elif name is None:
                return None
        return _Accessor(role, member, marks, (parameters or [member.type])[0], own, name, is_visible)

    def _bean_uses(self, creators: list[_Creator], prefix: str) -> Iterator[Use]:
        accessors = [parameter for creator in creators for parameter in creator.parameters or []]
        for one in accessors if self.is_read else []:
            prepared = self._property_uses(f"({one.own_name})", one.member, one.marks, one.type)
            yield from (use._replace(doubt=_PREPARED) for use in prepared)
        for member, marks in self._members.items():
            if ("JsonAnySetter" if self.is_read else "JsonAnyGetter") in marks:
                is_closed = self.is_read and "JsonIncludeProperties" in self._on_class
                types = (member.generic.parameters or [member.type])[-1:]
                yield Use(member, types=types, doubt="other properties are left out" if is_closed else "")
            elif not marks.keys() & {"JsonAnyGetter", "JsonAnySetter", "JsonValue"}:
                accessors += filter(None, [self._accessor(member, marks, prefix)])
            for name in sorted(marks.keys() - set(self.library["on_members"])):
                yield Use(member, types=[member.type], doubt=f"the audit does not model @{name}")
        groups = defaultdict(list)
        for accessor in sorted(accessors, key=self._rank):
            groups[accessor.own_name].append(accessor)
        yield from self._properties(groups)

    def _properties(self, groups: dict[str, list[_Accessor]]) -> Iterator[Use]:
        # A naming strategy changes no more of a name than its case and its separators.
        is_renamed = "JsonNaming" in self._on_class or not self.settings.isdisjoint(self.library["renames"])
        spelt = (lambda name: re.sub(r"[\W_]", "", name).lower()) if is_renamed else str
        ignoring = self._on_class.get("JsonIgnoreProperties", {})
        properties, dropped = defaultdict(list), set[str]()
        for own, group in groups.items():
            kept = self._kept(group)
            read_only = [one.name or own for one in group if "READ_ONLY" in map(_access, group)]
            is_ignored = read_only or any("JsonIgnore" in one.marks for one in group)
            if self.is_read and is_ignored and all(one.role == "getter" for one in kept):
                dropped.update(own for one in group if one.is_visible)
                if own in dropped and not ignoring.get("ignoreUnknown"):
                    doubt = "that matters only if the input has a property to ignore"
                    yield from (Use(None, one, doubt=doubt, detail="ignored") for one in [own, *read_only])
                if group[0].role == "parameter" and not self.found.is_record:
                    yield Use(None, doubt="a parameter of its creator is left out")
            names = [one.name for one in kept if one.name]
            if len(set(names)) > 1 and any(one.is_visible and not one.name for one in kept):
                yield Use(None, own, doubt=_CONFLICT, detail="of either name")
            name = names[0] if names else own
            for one in kept:
                properties[spelt(one.name or name)].append(one)
        ignored = [] if ignoring.get("allowSetters" if self.is_read else "allowGetters") else _texts(ignoring)
        included = _texts(self._on_class.get("JsonIncludeProperties"))
        if any(spelt(name) != name for name in included + ignored):
            yield Use(None, doubt=_RENAMED)
        wanted = set(included or properties) - set(map(spelt, ignored))
        for name, group in properties.items():
            group.sort(key=self._rank)
            first, marks = group[0], _merged([one.marks for one in group])
            if name in wanted and any(self._are_tied(*pair) for pair in pairwise(group)):
                yield Use(None, name, doubt=_CONFLICT, detail="tied")
            if name not in wanted and not self.is_read:
                yield from (use._replace(doubt=_PREPARED) for use in self._helpers(marks))
            elif name in wanted and self._is_used(first, marks, is_ignorable=name in dropped):
                yield from self._property_uses(name, first.member, marks, first.type)
                if is_renamed:
                    yield Use(None, name, doubt=_RENAMED, detail=max(one.name or "" for one in group))
                    rivals = [one for one in group if one.own_name != first.own_name and one.name is None]
                    yield from (Use(one.member, doubt=_RENAMED) for one in rivals)

    def _rank(self, one: _Accessor) -> tuple[int, ...]:
        """The one that is used comes first, and its annotations prevail."""
        depth = len(self.flow.path.supertypes(one.member.owner.name))
        is_unusual = not one.member.name.startswith(("get", "set"))
        is_complex = "." in one.type.name and one.type.name != "java.lang.String"
        role = _ROLES[self.is_read].index(one.role)
        return role, one.name is None, not one.is_visible, -depth, is_unusual, is_complex

    def _are_tied(self, one: _Accessor, other: _Accessor) -> bool:
        """Depth decides only between a class and its own supertype."""
        rank, rival, owner = self._rank(one), self._rank(other), one.member.owner.name
        is_below = other.member.owner.name in self.flow.path.supertypes(owner)[1:]
        return rank[:3] == rival[:3] and not is_below and rank[4:] >= rival[4:]

    def _kept(self, group: list[_Accessor]) -> list[_Accessor]:
        """What is left of a property after @JsonIgnore, `access` and the rules of visibility."""
        kept = [one for one in group if "JsonIgnore" not in one.marks]
        if len(kept) < len(group) and all(one.name is None for one in kept):
            return []
        if access := next(filter(None, map(_access, kept)), ""):
            gone = {"READ_ONLY": ["setter", "parameter"], "WRITE_ONLY": ["getter"]}.get(access, [])
            is_other_way = access == ("READ_ONLY" if self.is_read else "WRITE_ONLY")
            return [one for one in kept if one.role not in gone and not is_other_way]
        # In Jackson a getter that shows a property lets it be set through a hidden field or setter.
        infers = self.library["infers"] and any(one.role == "getter" and one.is_visible for one in kept)
        return [one for one in kept if one.is_visible or (infers and one.role != "getter")]

    def _is_used(self, first: _Accessor, marks: Annotations, *, is_ignorable: bool) -> bool:
        path, kind = self.flow.path, self.flow.path.classes.get(first.type.name)
        is_needed = first.role == "parameter" and not self.found.is_record
        if kind and not is_needed and "JsonIgnoreType" in replace(self, found=kind)._on_class:
            return False
        if self.is_read:  # a collection is filled through its getter
            is_filled = not is_ignorable and any(map(is_collection, path.supertypes(first.type.name)))
            return first.role != "getter" or is_filled
        return first.role in ("getter", "field") and "JsonBackReference" not in marks

    def _property_uses(self, name: str, member: ClassMember, marks: Annotations, kind: Type) -> Iterator[Use]:
        yield from self._helpers(marks)
        codec, types = self._codec(marks), [kind, *classes_in(marks.get("JsonSubTypes"))]
        if codec.keys() - {"keyUsing", "nullsUsing", "keyAs"}:
            types = [kind for role, kind in codec.items() if role in ("as", "contentAs")]
        if marks.keys() & {"JsonIgnoreProperties", "JsonIncludeProperties", "JsonBackReference"}:
            yield Use(None, name, types, "only a part of it is used")
            types = []
        if "using" in codec:  # which cannot be unwrapped
            marks = {mark: marks[mark] for mark in marks if mark != "JsonUnwrapped"}
        shaping = [(mark, marks[mark]) for mark in self.library["shape"][self.is_read] if mark in marks]
        overload = "" if member.name in self._bridged else member.key
        yield Use(member, "" if "JsonUnwrapped" in marks else name, types, detail=f"{overload} {shaping}")


def _merged(each: list[Annotations]) -> Annotations:
    """The first of each kind prevails, and the likes of `@JsonIgnore(false)` count as none."""
    marks = {name: elements for one in reversed(each) for name, elements in one.items()}
    return {name: one for name, one in marks.items() if one.get("value", one.get("enabled")) is not False}


def _texts(elements: dict[str, Any] | None) -> list[str]:
    return list(map(str, elements["value"])) if elements and isinstance(elements.get("value"), list) else []


def _access(accessor: _Accessor) -> str:
    return str(accessor.marks.get("JsonProperty", {}).get("access", "")).replace("AUTO", "")
