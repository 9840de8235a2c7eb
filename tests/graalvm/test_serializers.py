"""Which members Jackson and Gson need."""

import os

import pytest

from scoreboards.serializers import JOBS, USUAL, disagreements, measure, shortfalls
from testkit.java import library
from tests.graalvm.auditing import HOME, audit, jar_of, missing

pytestmark = pytest.mark.registry
FIELDS, METHODS = {"allDeclaredFields": True}, {"allDeclaredMethods": True}
CONSTRUCTORS, UNSAFE = {"allDeclaredConstructors": True}, {"unsafeAllocated": True}
SHOWN = {"fields": [{"name": "shown"}]}


@pytest.fixture(params=["reachability-metadata.json", "reflect-config.json"])
def verdict(request, tmp_path):
    """On one class of a program, with this entry for it."""

    def of(program, name, entry, *arguments):
        full_name = f"dev.{program}.Main${name}"
        content = [{"name": full_name} | entry]
        if request.param != "reflect-config.json":
            content = {"reflection": [{"type": full_name} | entry]}
        done = audit(jar_of(program, tmp_path, {HOME + request.param: content}), *arguments)
        return {True: "fail", False: "warn", None: "pass"}[missing(done).get(name)]

    return of


def test_the_audit_agrees_with_the_libraries_on_generated_classes(tmp_path):
    answers, grades = measure(tmp_path, seed="quick", classes=30, trials=8)
    assert list(disagreements(answers, grades)) == []
    assert grades.keys() == JOBS.keys()
    assert {one[0] for job in grades.values() for one in job.values()} == {"exact"}, "with all members"
    assert list(shortfalls(answers, grades, classes=30)) == []


@pytest.mark.parametrize(
    ("classes", "outcome", "mark", "problem"),
    [(2, "differs", "exact", "refused"), (1, "same", "exact", "10%"), (1, "differs", "due warning", "85%")],
)
def test_an_empty_agreement_does_not_count(classes, outcome, mark, problem):
    answers = {job: {"c0": [([], "same")] * 8 + [([], outcome)]} for job in USUAL}
    grades = {job: {"c0": ["exact"] * 8 + [mark]} for job in USUAL}
    assert [problem in line for line in shortfalls(answers, grades, classes)] == [True] * len(USUAL)


@pytest.mark.parametrize(
    ("name", "entry", "expected"),
    [
        ("Plain", FIELDS, "fail"),
        ("Plain", FIELDS | UNSAFE, "warn"),  # its port would be 0
        ("Plain", FIELDS | CONSTRUCTORS, "pass"),
        ("Allocated", FIELDS, "fail"),
        ("Allocated", FIELDS | CONSTRUCTORS, "warn"),
        ("Allocated", FIELDS | UNSAFE, "pass"),
        ("Made", FIELDS, "warn"),
    ],
)
def test_gson_needs_a_constructor_or_unsafe_allocation(name, entry, expected, verdict):
    assert verdict("gson_makes_objects", name, entry) == expected


def test_expose_hides_other_fields_only_if_gson_is_asked(verdict):
    assert verdict("expose_is_ignored", "Row", SHOWN) == "fail"
    assert verdict("expose_is_asked_for", "Row", SHOWN) == "warn"


def test_an_ignored_setter_leaves_a_marked_getter(verdict):
    assert verdict("accessors", "Split", {"methods": [{"name": "setId"}]}) == "fail"
    assert verdict("accessors", "Split", {"methods": [{"name": "getId"}]}) == "pass"


def test_a_boxed_boolean_has_a_getter(verdict):
    assert verdict("accessors", "Boxed", FIELDS) == "fail"
    assert verdict("accessors", "Boxed", METHODS) == "pass"


@pytest.mark.parametrize("name", ["Renamed", "Hidden"])
def test_an_annotation_is_lost_with_its_field(name, verdict):
    assert verdict("accessors", name, METHODS | {"allPublicFields": True}) == "fail"
    assert verdict("accessors", name, METHODS | FIELDS) == "pass"


def rivals(folder, **entries):
    """The findings when the classes that are not named have all their members."""
    names = ["Root", "SplitBase", "Split", "TiedFace", "TiedBase", "Tied", "Kept", "Unseen", "Closed"]
    content = [
        {"name": f"dev.rival_accessors.Main${name}"} | CONSTRUCTORS | entries.get(name, FIELDS | METHODS)
        for name in names
    ]
    return missing(audit(jar_of("rival_accessors", folder, {HOME + "reflect-config.json": content})))


def test_rival_accessors_pass_with_all_their_members(tmp_path):
    assert rivals(tmp_path) == {}


def test_a_getter_that_loses_its_name_conflicts_with_two_others(tmp_path):
    assert rivals(tmp_path, SplitBase={}) == {"SplitBase": False}


def test_setters_of_unrelated_supertypes_conflict_without_their_override(tmp_path):
    assert rivals(tmp_path, Tied={}) == {"Tied": False}


def test_a_renamed_getter_fills_a_list_whose_setter_is_ignored(tmp_path):
    assert rivals(tmp_path, Kept={"methods": [{"name": "setTags"}]}) == {"Kept": True}


def test_an_ignored_private_field_does_not_block_its_name(tmp_path):
    assert rivals(tmp_path, Unseen=FIELDS) == {"Unseen": True}


def test_an_any_setter_may_be_idle_where_the_properties_are_listed(tmp_path):
    assert rivals(tmp_path, Closed=FIELDS) == {"Closed": False}


@pytest.mark.parametrize(("entry", "expected"), [({}, {"Cell": False}), (FIELDS, {})])
def test_a_one_way_adapter_on_a_field_may_displace_that_of_its_type(entry, expected, tmp_path):
    program = "adapter_of_a_field_and_its_type"
    entries = {"Row": FIELDS, "Printer": {}, "Parser": {}, "Cell": entry}
    content = [{"name": f"dev.{program}.Main${name}"} | CONSTRUCTORS | one for name, one in entries.items()]
    assert missing(audit(jar_of(program, tmp_path, {HOME + "reflect-config.json": content}))) == expected


def test_a_member_that_is_only_listed_keeps_its_annotation(tmp_path):
    def is_missing(file, content, *arguments):
        return "Renamed" in missing(audit(jar_of("accessors", tmp_path, {HOME + file: content}), *arguments))

    name, modern = "dev.accessors.Main$Renamed", "reachability-metadata.json"
    assert not is_missing(modern, {"reflection": [{"type": name} | METHODS]}, "--graalvm", 25)
    assert is_missing(modern, {"reflection": [{"type": name}]}, "--graalvm", 25)
    assert is_missing("reflect-config.json", [{"name": name} | METHODS], "--graalvm", 25)


def test_a_record_that_is_written_needs_its_constructor_by_the_version_of_jackson(tmp_path):
    entries = [{"name": f"dev.envelope_of_an_object.Main${name}"} | METHODS for name in ("Reply", "Body")]
    jar = jar_of("envelope_of_an_object", tmp_path, {HOME + "reflect-config.json": entries})
    assert missing(audit(jar).expect(0, "2.18 or later")) == {"Reply": False, "Body": False}
    assert missing(audit(f"{jar}{os.pathsep}{library('jackson-databind')}").expect(0)) == {}


@pytest.mark.parametrize(
    "program", ["visibility_of_its_own", "feature_of_the_mapper", "annotation_that_is_not_modelled"]
)
def test_what_the_model_cannot_know_is_a_warning(program, verdict):
    assert verdict(program, "Row", SHOWN) == "warn"
    assert verdict(program, "Row", FIELDS | METHODS) == "pass"
