"""Which members Jackson and Gson need."""

import os

import pytest

from scoreboards.serializers import JOBS, disagreements, measure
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
    answers, grades = measure(tmp_path, seed="quick", classes=30, trials=6)
    assert list(disagreements(answers, grades)) == []
    assert grades.keys() == JOBS.keys()
    assert {one[0] for job in grades.values() for one in job.values()} == {"exact"}, "with all members"
    for job in list(JOBS)[:4]:
        marks = [mark for one in grades[job].values() for mark in one]
        assert len(grades[job]) >= 20, "the library refused most of the classes"
        assert marks.count("exact") >= 0.85 * len(marks), "a warning is no way out"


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
