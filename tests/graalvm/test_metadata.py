"""Each form of metadata, and what --save does to files that are there."""

import json

import pytest

from testkit.suites import write_files
from tests.graalvm.auditing import HOME, audit, jar_of, missing

pytestmark = pytest.mark.registry
MODERN, REFLECT, RESOURCES = "reachability-metadata.json", "reflect-config.json", "resource-config.json"
FLAGS = "native-image.properties"
ENTRY = "dev.gson.Main$Entry"
FIELDS = {"allDeclaredFields": True}


def is_missing(name, program, files, folder, *arguments):
    jar = jar_of(program, folder, {HOME + file: content for file, content in files.items()})
    return name in missing(audit(jar, *arguments))


@pytest.mark.parametrize(
    ("entry", "is_enough"),
    [
        (FIELDS, True),
        ({"fields": [{"name": "level"}]}, True),
        ({}, False),
        ({"fields": [{"name": "secret"}]}, False),
        ({"allPublicFields": True}, False),
        ({"allDeclaredMethods": True, "allDeclaredConstructors": True}, False),
    ],
)
def test_gson_needs_fields(entry, is_enough, tmp_path):
    for files in [{MODERN: {"reflection": [{"type": ENTRY} | entry]}}, {REFLECT: [{"name": ENTRY} | entry]}]:
        assert is_missing("Entry", "gson", files, tmp_path) is not is_enough


@pytest.mark.parametrize(
    ("type_name", "entry", "is_enough"),
    [
        ("Base", {"methods": [{"name": "getId", "parameterTypes": []}]}, True),
        ("Base", {"methods": [{"name": "getId"}]}, True),
        ("Order", {"allPublicMethods": True}, True),
        ("Order", {"allDeclaredMethods": True}, False),
        ("Base", {"methods": [{"name": "getId", "parameterTypes": ["int"]}]}, False),
        ("Base", {"queryAllDeclaredMethods": True}, False),
        ("Base", FIELDS, False),
    ],
)
def test_jackson_needs_an_inherited_getter(type_name, entry, is_enough, tmp_path):
    files = {REFLECT: [{"name": f"dev.bean.Main${type_name}"} | entry]}
    assert is_missing("Base", "bean", files, tmp_path) is not is_enough


@pytest.mark.parametrize(
    ("reached", "counts"), [("dev.gson.Main", True), ("java.util.List", True), ("dev.gson.Renamed", False)]
)
def test_a_condition_must_name_a_class_of_the_build(reached, counts, tmp_path):
    modern = {MODERN: {"reflection": [{"type": ENTRY, "condition": {"typeReached": reached}} | FIELDS]}}
    older = {REFLECT: [{"name": ENTRY, "condition": {"typeReachable": reached}} | FIELDS]}
    for files in (modern, older):
        assert is_missing("Entry", "gson", files, tmp_path) is not counts


@pytest.mark.parametrize(
    ("files", "is_included"),
    [
        ({MODERN: {"resources": [{"glob": "rules/*.json"}]}}, True),
        ({MODERN: {"resources": [{"glob": "**/core.json"}]}}, True),
        ({MODERN: {"resources": [{"glob": "rules/**"}]}}, True),
        ({MODERN: {"resources": [{"glob": "*.json"}]}}, False),
        ({RESOURCES: {"globs": [{"glob": "rules/*"}]}}, True),
        ({RESOURCES: {"resources": [{"pattern": r".*\.json$"}]}}, True),
        ({RESOURCES: {"resources": {"includes": [{"pattern": r"app:\Qrules/core.json\E"}]}}}, True),
        ({RESOURCES: {"resources": {"includes": [{"pattern": "core.json"}]}}}, False),
        (
            {
                RESOURCES: {
                    "resources": {"includes": [{"pattern": ".*"}], "excludes": [{"pattern": ".*json"}]}
                }
            },
            False,
        ),
        ({FLAGS: "Args = --no-fallback \\\n  -H:IncludeResources=rules/.*"}, True),
        ({FLAGS: "Args = -H:IncludeResources=.* -H:ExcludeResources=rules/.*"}, False),
        (
            {
                FLAGS: "Args = -H:ResourceConfigurationResources=${.}/own.json",
                "own.json": {"resources": [{"pattern": ".*"}]},
            },
            True,
        ),
    ],
)
def test_globs_patterns_and_flags(files, is_included, tmp_path):
    assert is_missing("rules/core.json", "resources", files, tmp_path) is not is_included


def test_an_older_graalvm_ignores_the_modern_file(tmp_path):
    files = {MODERN: {"reflection": [{"type": ENTRY} | FIELDS]}}
    assert is_missing("Entry", "gson", files, tmp_path, "--graalvm", 17)
    assert is_missing("Entry", "gson", files, tmp_path, "--graalvm", 22)


def test_graalvm_for_jdk_21_reads_the_modern_file_from_21_0_6(tmp_path):
    audit(jar_of("gson", tmp_path), "--save", tmp_path / "saved").expect(1)
    jar = jar_of("gson", tmp_path, {HOME + MODERN: (tmp_path / "saved" / MODERN).read_text()})
    assert missing(audit(jar, "--graalvm", 21).expect(0, "only from 21.0.6 on")) == {}


def test_entries_take_the_form_of_the_jars_own(tmp_path):
    audit(jar_of("gson", tmp_path, {HOME + REFLECT: []})).expect(1, f"Add to {REFLECT}", f'"name": "{ENTRY}"')
    audit(jar_of("gson", tmp_path)).expect(1, f"Add to {MODERN}", "else give --graalvm 21")


def test_metadata_where_only_a_flag_would_find_it_counts_with_a_warning(tmp_path):
    files = {f"graal/{REFLECT}": [{"name": ENTRY} | FIELDS], f"templates/{REFLECT}": "{{types}}"}
    files[HOME + FLAGS] = "Args = -H:ConfigurationResourceRoots=graal"
    done = audit(jar_of("gson", tmp_path, files)).expect(1, "WARN  metadata", f"by itself: graal/{REFLECT}\n")
    assert "Entry" not in missing(done)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (MODERN, "{"),
        (MODERN, "[" * 100_000),
        (REFLECT, {"name": "a"}),
        (RESOURCES, {"resources": [{"pattern": "("}]}),
        (RESOURCES, {"resources": [{"pattern": "(a{999}){999}"}]}),
    ],
    ids=range(5),
)
def test_metadata_that_cannot_be_read_is_named(file, content, tmp_path):
    audit(jar_of("gson", tmp_path, {HOME + file: content})).expect(2, f"{HOME}{file} in app.jar")


def test_saving_keeps_what_is_there_and_adds_nothing_twice(tmp_path):
    own = {"comment": "ours", "reflection": [{"type": "dev.Other"}]}
    saved = write_files(
        tmp_path / "saved", {MODERN: json.dumps(own), FLAGS: "# ours\nArgs = --no-fallback\n"}
    )
    for program in ("gson", "charset") * 2:
        audit(jar_of(program, tmp_path), "--save", saved)
    after = json.loads((saved / MODERN).read_text())
    assert (after["comment"], after["reflection"][0], len(after["reflection"])) == (
        "ours",
        own["reflection"][0],
        4,
    )
    assert (saved / FLAGS).read_text().replace("\\", "") == "# ours\nArgs=--no-fallback -H:+AddAllCharsets\n"


def test_saving_leaves_a_broken_file_alone(tmp_path):
    saved = write_files(tmp_path / "saved", {MODERN: "{ half"})
    audit(jar_of("gson", tmp_path), "--save", saved).expect(2, "cannot add to")
    assert (saved / MODERN).read_text() == "{ half"
