"""Seeded Java classes with random members and annotations, and JSON that reaches each of their properties."""

import random
import re
from dataclasses import dataclass, field
from itertools import count

HEAD = """package dev.cases.{name};

import static dev.cases.Parts.*;
import com.fasterxml.jackson.annotation.*;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.annotation.*;
import com.google.gson.annotations.*;
import java.util.*;

public class Case {{
"""
# A field's name, and the ways in which its accessors spell it.
STEMS = {
    "name": ["Name"],
    "ruleId": ["RuleId", "RuleId", "RuleID"],
    "url": ["URL", "Url"],
    "xPos": ["XPos", "xPos"],
    "isOpen": ["Open", "IsOpen"],
    "ok": ["Ok"],
    "away": ["away", "Away"],
    "items": ["Items"],
    "_id": ["_id", "Id"],
}
VISIBILITIES = ["public ", "public ", "protected ", "", "private "]
ACCESSES = ["READ_ONLY", "WRITE_ONLY", "READ_WRITE"]
LEVELS = ["ANY", "NONE", "NON_PRIVATE", "PROTECTED_AND_PUBLIC", "PUBLIC_ONLY"]
HELPERS = {"OwnWriter": "Writer", "OwnReader": "Reader", "OwnAdapter": "Adapter", "OwnPrinter": "Printer"}


@dataclass
class Kind:
    """A Java type, an expression of it in which `#` is a number of its own, and JSON for it."""

    java: str
    value: str
    inputs: list
    is_bean: bool = False

    @property
    def is_primitive(self):
        return self.java in ("int", "boolean")


TEXT = Kind("String", 'value("#")', ["7"])
PLAIN = [
    TEXT,
    TEXT,
    Kind("int", "number(#)", [7]),
    Kind("boolean", "flag(#)", [True]),
    Kind("Boolean", "value(flag(#))", [True]),
    Kind("List<String>", 'list("#")', [["a"]]),
]


@dataclass
class Family:
    """A class with its supertypes, which share their properties' types."""

    kinds: dict
    names: dict = field(default_factory=dict)  # each that the JSON might use, with its kind
    signatures: set = field(default_factory=set)
    inputs: list = field(default_factory=lambda: [{}])
    has_value: bool = False

    def all_inputs(self):
        named = [{name: one} for name, kind in self.names.items() for one in kind.inputs]
        return self.inputs + named


class Case:
    """The class Root, and those that it holds or extends."""

    def __init__(self, name, seed):
        self.name, self.chance = name, random.Random(seed)
        self.numbers, self.parts = count(1), []
        self.inputs = self.any_class("Root", depth=0).inputs
        text = "\n".join(self.parts)
        for helper, base in HELPERS.items():
            if helper in text:
                # Gson would do without the constructor, so its helpers tell of that call.
                body = f'{helper}() {{ saw("{helper}", 0); }}' if base in ("Adapter", "Printer") else ""
                text += f"\npublic static class {helper} extends {base} {{ {body} }}"
        self.source = HEAD.format(name=name) + re.sub("#", lambda _: str(next(self.numbers)), text) + "\n}\n"

    def odds(self, share):
        return self.chance.random() < share

    def pick(self, *choices):
        return self.chance.choice(choices)

    def declare(self, head, members):
        self.parts.append(head + " {\n" + "".join(f"    {member}\n" for member in members) + "}")

    def any_class(self, name, depth):
        makers = [self.bean] * 8 + [self.record] * 2 + [self.built] + [self.enum] * (3 * depth)
        return self.pick(*makers, *[self.shapes] * depth)(name, depth)

    def family(self, depth):
        stems = self.chance.sample(list(STEMS), self.chance.randint(1, 4 - depth * 2))
        kinds = {stem: self.pick(*PLAIN) for stem in stems}
        if depth == 0 and self.odds(0.5):
            kinds[stems[0]] = self.held(self.any_class("Inner", depth + 1))
        return Family(kinds)

    def held(self, inner):
        java, value, inputs = inner.java, inner.value, inner.inputs
        ways = [
            Kind(java, f"value({value})", inputs, inner.is_bean),
            Kind(f"List<{java}>", f"list({value})", [[one] for one in inputs]),
            Kind(f"Map<String, {java}>", f'map("k", {value})', [{"k": one} for one in inputs]),
        ]
        if "<" not in java:
            ways.append(Kind(f"{java}[]", f"new {java}[] {{{value}}}", [[one] for one in inputs]))
        if value.startswith("list("):  # each of its subtypes
            return Kind(f"List<{java}>", value, [[one] for one in inputs])
        return self.pick(ways[0], *ways)

    def call_it(self, family, kind, *names):
        for name in names:
            bare = re.sub("^[A-Z]+", lambda found: found[0].lower(), re.sub("^(get|set|is|with)", "", name))
            for one in (name, bare):
                snake = re.sub("([A-Z]+)", r"_\1", one).lower().removeprefix("_")
                family.names[one] = family.names[snake] = kind

    def marks(self, family, stem, role, share=0.3):
        """Annotations for a field, a getter, a setter or a record's component."""
        kind, renamed = family.kinds[stem], f"{stem}_x"
        choices = [
            *["@JsonProperty", f'@JsonProperty("{stem}")', f'@JsonProperty("{renamed}")', "@JsonIgnore"] * 3,
            f"@JsonProperty(access = JsonProperty.Access.{self.pick(*ACCESSES)})",
            self.pick(
                "@JsonIgnore(false)", "@Secret", '@JsonPropertyDescription("d")', "@JsonView(Object.class)"
            ),
            f'@JsonAlias("{stem}_alias")',
            {"getter": f'@JsonGetter("{renamed}")', "setter": f'@JsonSetter("{renamed}")'}.get(role, ""),
        ]
        if kind.java == "int":
            choices.append("@JsonFormat(shape = JsonFormat.Shape.STRING)")
        if kind.is_bean:
            choices += ["@JsonUnwrapped"] * 2
        if kind.value.startswith("value("):
            choices += ["@JsonInclude(JsonInclude.Include.NON_NULL)"]
            choices += [
                "@JsonSerialize(using = OwnWriter.class)",
                "@JsonDeserialize(using = OwnReader.class)",
            ]
        chosen = {}
        while self.odds(share):
            mark = self.pick(*choices)
            chosen[mark.partition("(")[0]] = mark
        if role == "field" and self.odds(0.35):
            # Gson cannot read a collection whose adapter only writes.
            helper = (
                self.pick("OwnAdapter", "OwnPrinter") if kind.value.startswith("value(") else "OwnAdapter"
            )
            adapter = f"@JsonAdapter({helper}.class)"
            others = ["@Expose(serialize = false)", f'@SerializedName("{renamed}")', "@Since(2)"]
            chosen["Gson"] = self.pick("@Expose", "@Expose", *others, "" if kind.is_primitive else adapter)
        text = " ".join(chosen.values())
        self.call_it(family, kind, stem, *re.findall(r'"(\w\w+)"', text))
        if "Unwrapped" in text:
            family.inputs += [one for one in kind.inputs if isinstance(one, dict)]
        return f"{text} " if text else ""

    def method(self, family, marks, result, name, parameters, body, modifiers=None):
        """An override is public, so that it hides no less than what it overrides."""
        is_override = (name, bool(parameters)) in family.signatures
        family.signatures.add((name, bool(parameters)))
        modifiers = modifiers or ("public " if is_override else self.pick("public ", *VISIBILITIES))
        return f"{marks}{modifiers}{result} {name}({parameters}) {{ {body} }}"

    def accessors(self, family, stem, java, value, share, modifiers=None):
        kind, members = family.kinds[stem], []
        prefixes = ["get", "get", "get", "is" if kind.java.lower() == "boolean" else "get", "is", ""]
        for prefix in dict.fromkeys(self.chance.choices(prefixes, k=self.pick(1, 1, 1, 2))):
            if self.odds(share):
                name = prefix + self.pick(*STEMS[stem]) if prefix else stem + "Now"
                self.call_it(family, kind, name)
                marks, body = self.marks(family, stem, "getter"), f'return saw("#", {value});'
                members.append(self.method(family, marks, java, name, "", body, modifiers))
        if self.odds(share * 0.8):
            name = self.pick("set", "set", "set", "set", "put") + self.pick(*STEMS[stem])
            self.call_it(family, kind, name)
            marks = self.marks(family, stem, "setter")
            members.append(self.method(family, marks, "void", name, f"{java} v", 'saw("#", v);', modifiers))
            if java == "String" and self.odds(0.1):
                members.append(f'public void {name}(StringBuilder v) {{ saw("#", v); }}')
        return members

    def members(self, family, share, variable=None):
        members = []
        for stem, kind in family.kinds.items():
            java, value = ("T", f"(T) {kind.value}") if stem == variable else (kind.java, kind.value)
            if self.odds(share):
                extra = self.pick(
                    *[""] * 6, "final ", "final ", "transient ", "" if java == "T" else "static "
                )
                modifiers = self.pick("private ", "private ", *VISIBILITIES) + extra
                start = value if kind.is_primitive else f"sometimes(#, {value})"
                start = "" if extra == "static " else f" = {start}"
                members.append(f"{self.marks(family, stem, 'field')}{modifiers}{java} {stem}{start};")
            members += self.accessors(family, stem, java, value, share * 0.85)
        return members

    def class_marks(self, family):
        stem = self.pick(*family.kinds)
        detected = self.chance.sample(["field", "getter", "isGetter", "setter"], 2)
        levels = ", ".join(
            f"{one}Visibility = JsonAutoDetect.Visibility.{self.pick(*LEVELS)}" for one in detected
        )
        allowed = self.pick(
            "", "", ", allowGetters = true", ", allowSetters = true", ", ignoreUnknown = true"
        )
        choices = [
            *[f"@JsonAutoDetect({levels})", f'@JsonIgnoreProperties(value = "{stem}"{allowed})'] * 3,
            f'@JsonIncludeProperties({{"{stem}", "{stem}_x"}})',
            "@JsonNaming(PropertyNamingStrategies.SnakeCaseStrategy.class)",
            "@JsonPropertyOrder(alphabetic = true)",
            self.pick("@JsonSerialize(using = OwnWriter.class)", "@JsonDeserialize(using = OwnReader.class)"),
            self.pick("@JsonAdapter(OwnAdapter.class)", "@JsonAdapter(OwnPrinter.class)", "@JsonIgnoreType"),
        ]
        return self.pick(*choices) + " " if self.odds(0.3) else ""

    def supertypes(self, name, family):
        """What follows a class's name."""
        text = ""
        if self.odds(0.2):
            members = []
            for stem, kind in family.kinds.items():
                members += self.accessors(family, stem, kind.java, kind.value, 0.5, "default ")
            members = [member for member in members if "StringBuilder" not in member]
            self.declare(f"{self.class_marks(family)}public interface {name}Face", members)
            text = f" implements {name}Face"
        if self.odds(0.3):
            stems = [stem for stem, kind in family.kinds.items() if not kind.is_primitive]
            variable = stems[0] if stems and not text and self.odds(0.4) else None
            head = f"{self.pick('public ', '')}{self.pick('abstract ', '')}static class {name}Base"
            self.declare(
                self.class_marks(family) + head + "<T>" * bool(variable), self.members(family, 0.6, variable)
            )
            text = f" extends {name}Base{f'<{family.kinds[variable].java}>' if variable else ''}{text}"
        return text

    def creators(self, name, family):
        stems = self.chance.sample(list(family.kinds), self.chance.randint(1, len(family.kinds)))
        names = [self.pick(stem, stem, f"{stem}_x") for stem in stems]
        for stem, given in zip(stems, names, strict=True):
            self.call_it(family, family.kinds[stem], given)
        bare = [f"{family.kinds[stem].java} {stem}" for stem in stems]
        named = ", ".join(f'@JsonProperty("{given}") {one}' for given, one in zip(names, bare, strict=True))
        body = f'saw("#", 0, {", ".join(f"(Object) {stem}" for stem in stems)});'
        quoted = ", ".join(f'"{given}"' for given in names)
        plain = f'{self.pick(*VISIBILITIES)}{name}() {{ saw("#", 0); }}'
        hidden, made = f'private {name}(char a, char b) {{ saw("#", 0); }}', f"return new {name}('a', 'b');"
        scalar = f'{self.pick(*VISIBILITIES)}{name}(long v) {{ saw("#", v); }}'
        factory = f'static {name} {self.pick("valueOf", "fromString")}(String v) {{ saw("#", v); {made} }}'
        delegate = f'@JsonCreator {name}(Map<String, Object> v) {{ saw("#", v); }}'
        unusual = self.pick(
            [f"@JsonCreator {name}({named}) {{ {body} }}"],
            [f"@JsonCreator {name}({named}) {{ {body} }}"],
            [f"public {name}({named}) {{ {body} }}"],
            [f"@java.beans.ConstructorProperties({{{quoted}}}) {name}({', '.join(bare)}) {{ {body} }}"],
            [f"@JsonCreator static {name} of({named}) {{ {body} {made} }}", hidden],
            self.pick([scalar], ["@JsonCreator " + scalar], [factory, hidden], [delegate], [hidden, plain]),
        )
        if self.odds(0.6):
            return self.pick([], [plain])
        family.inputs += ["text", 7, True]
        return list(dict.fromkeys(unusual + self.pick([], [], [plain])))

    def specials(self):
        open_map = 'Map<String, Object> rest = map("k", "#");'
        choices = [
            '@JsonValue String text() { return saw("#", "#"); }',
            '@JsonValue private String text = value("#");',
            '@JsonAnyGetter Map<String, String> getRest() { return saw("#", map("k", "#")); }',
            '@JsonAnySetter void rest(String key, Object v) { saw("#", key); }',
            f"@JsonAnyGetter {open_map}",
            'public static String getShared() { return saw("#", "#"); }',
            'public String get() { return saw("#", ""); } public int getAt(int i) { return saw("#", 0); }',
            'public void getReady() { saw("#", 0); } public boolean issue() { return saw("#", true); }',
        ]
        return [self.pick(*choices)] if self.odds(0.2) else []

    def bean(self, name, depth, supertypes=None):
        family = self.family(depth)
        supertypes = supertypes or self.supertypes(name, family)
        stems = [stem for stem, kind in family.kinds.items() if not kind.is_primitive]
        variable = stems[0] if stems and depth and not supertypes and self.odds(0.3) else None
        members = self.members(family, 0.8, variable)
        if not variable:
            members += self.creators(name, family)
        specials = self.specials()
        if specials:
            family.inputs += [{"rest": {"k": 1}}, {"text": "7"}]
        marks = self.class_marks(family)
        # One that may be unwrapped has a property for sure, or else nothing would show that it was written.
        is_bean = (
            depth
            and self.odds(0.5)
            and not re.search("JsonValue|using|Include", "".join(self.parts + specials) + marks)
        )
        if is_bean:
            members.append("@JsonProperty int always = number(#);")
            self.call_it(family, PLAIN[2], "always")
        self.declare(
            f"{marks}public static class {name}{'<T>' * bool(variable)}{supertypes}", members + specials
        )
        java = f"{name}<{family.kinds[variable].java}>" if variable else name
        return Kind(java, f"({java}) make({name}.class)", family.all_inputs(), is_bean)

    def record(self, name, depth):
        family = self.family(depth)
        kinds = family.kinds
        components = [
            f"{self.marks(family, stem, 'field')}{kind.java} {stem}" for stem, kind in kinds.items()
        ]
        values = ", ".join(kind.value for kind in kinds.values())
        members = [f"static {name} sample() {{ return new {name}({values}); }}", *self.specials()[:1]]
        members = [member for member in members if member.endswith("}") and "AnySetter" not in member]
        if self.odds(0.3):
            members.append(f'{self.pick("", "@JsonCreator ")}public {name} {{ saw("#", 0); }}')
        if self.odds(0.3):
            members.append(f'{self.pick("", "@JsonIgnore ")}public int getTotal() {{ return saw("#", 1); }}')
        self.declare(f"{self.class_marks(family)}public record {name}({', '.join(components)})", members)
        return Kind(name, f"make({name}.class)", family.all_inputs())

    def enum(self, name, depth):
        marks = ["", "", '@JsonProperty("low")', '@SerializedName("low")', '@JsonAlias("low")']
        members = [f"{self.pick(*marks)} LOW;", 'public String getLabel() { return saw("#", "#"); }']
        if self.odds(0.3):
            members.append(
                self.pick(
                    '@JsonValue String code() { return "code"; }', '@JsonValue final String code = "code";'
                )
            )
        if self.odds(0.3):
            members.append(f'@JsonCreator static {name} of(String v) {{ return saw("#", LOW); }}')
        self.declare(f"public enum {name}", members)
        return Kind(name, f"{name}.LOW", ["LOW", "low", "code"])

    def built(self, name, depth):
        family = self.family(depth)
        prefix, last = self.pick("with", "with", "set", ""), self.pick("build", "create")
        members = [f'public {name} {last}() {{ return saw("#", new {name}()); }}']
        for stem, kind in family.kinds.items():
            method = prefix + self.pick(*STEMS[stem]) if prefix else stem
            self.call_it(family, kind, method)
            body = 'saw("#", v); return this;'
            marks = self.marks(family, stem, "setter", 0.15).replace("@JsonUnwrapped", "")
            members.append(self.method(family, marks, f"{name}Builder", method, f"{kind.java} v", body))
        options = f'@JsonPOJOBuilder(withPrefix = "{prefix}", buildMethodName = "{last}") '
        self.declare(
            f"{options * ((prefix, last) != ('with', 'build'))}public static class {name}Builder", members
        )
        own = [f'{name}() {{ saw("#", 0); }}', *self.members(family, 0.8)]
        self.declare(f"@JsonDeserialize(builder = {name}Builder.class) public static class {name}", own)
        return Kind(name, f"make({name}.class)", family.all_inputs())

    def shapes(self, name, depth):
        """An interface whose objects say which class they are of."""
        subtypes = {one: self.bean(one, depth, f" implements {name}") for one in ("Round", "Square")}
        listed = ", ".join(f'@JsonSubTypes.Type(value = {one}.class, name = "{one}")' for one in subtypes)
        marks = f'@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "kind") @JsonSubTypes({{{listed}}})'
        self.declare(f"{marks} public sealed interface {name}", [])
        self.parts = [
            re.sub("static class (Round|Square)", r"static final class \1", part) for part in self.parts
        ]
        inputs = []
        for one, kind in subtypes.items():
            inputs += [{"kind": one} | given for given in kind.inputs if isinstance(given, dict)]
            inputs += [[one, given] for given in kind.inputs if not isinstance(given, dict)]
        return Kind(name, "list(make(Round.class), make(Square.class))", inputs)
