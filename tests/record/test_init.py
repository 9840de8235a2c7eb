"""What init makes of the many shapes that a report can have."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

from harness import pipeline
from harness.progress import SILENT
from harness.record.draft import FirstCall
from harness.record.init import init_suite
from harness.suite.load import check_tripwire, load_suite
from harness.suite.selection import Options
from specimen.build import build
from testkit.command import smoke
from testkit.suites import write_files
from tests.record.scaffolding import MATCH, SOURCE, THREE_PLACES, init_here, printing, refused, toml_at

pytestmark = pytest.mark.usefixtures("here")

EVAL = {"rule": "no-eval", "level": "warning", "file": "a.py", "line": 2}
OTHER = EVAL | {"file": "b.py", "line": 1}
UNPLACED = {"rule": "no-eval", "level": "warning", "line": 2}
EVENTS = [
    {"type": "begin", "data": {"path": "a.py"}},
    {"type": "context", "data": {"path": "a.py", "line_number": 1}},
    {"type": "match", "data": {"path": "a.py", "line_number": 2}},
    {"type": "summary", "data": {"matches": 1}},
]


def assert_green():
    suite = load_suite(".")
    check_tripwire(suite)
    result = pipeline.run(suite, Options())
    assert [case.verdict for case in result.cases] == ["pass"], result.cases


def fits_schema(report):
    schema = json.loads(Path("report.schema.json").read_text())
    return jsonschema.Draft202012Validator(schema).is_valid(report)


SHAPES = {
    "among-other-lists": (
        printing({"rules": [{"id": "x", "level": "error"}], "files": [{"path": "a.py"}], "results": [EVAL]}),
        {"findings": "$.results[*]", "severity": "$.level", "path": "$.file", "line": "$.line"},
    ),
    "stderr": (f"echo scanning; {printing([EVAL], '>&2')}", {"from": "stderr"}),
    "lines": (f"{printing(EVAL)}; {printing(OTHER)}", {"format": "jsonl", "findings": "$[*]"}),
    "one-line-of-lines": (printing(EVAL), {"format": "jsonl", "path": "$.file"}),
    "from-zero": (
        printing([EVAL | {"line": 1, "text": "value = eval(text)"}]),
        {"first_line": 0, "snippet": "$.text"},
    ),
    "context": (
        printing([EVAL | {"snippet": "import os\nvalue = eval(text)"}]),
        {"first_line": 1, "snippet_context": True},
    ),
    "word-by-chance": (printing([EVAL | {"variable": "value"}]), {"snippet": None}),
    "other-lines": (printing([{"end_line": 3, "ignore_line": 1} | EVAL]), {"line": "$.line"}),
    "summary": (
        printing([EVAL, {"level": "info", "text": "1 warning"}]),
        {"findings": "$[?@.file || @.level != 'info']", "optional": None},
    ),
    "only-a-summary": (printing([{"level": "info", "text": "0 warnings"}]), {"findings": None}),
    "finding-without-a-place": (
        printing([EVAL, {"rule": "no-licence", "level": "error"}]),
        {"findings": "$[*]", "optional": ["location"]},
    ),
    "grouped-by-file": (
        printing([{"filePath": "a.py", "messages": [UNPLACED]}, {"filePath": "b.py", "messages": []}]),
        {"findings": "$[*].messages[*]", "parent": "$[*]", "path": "$.filePath", "line": "$.line"},
    ),
    "keyed-by-file": (
        printing({"files": {"a.py": {"errors": 1, "messages": [UNPLACED]}}}),
        {"parent": "$.files.*", "path_is_key": True, "line": "$.line", "errors": None},
    ),
    "one-file-at-the-root": (
        printing({"file": "a.py", "issues": [UNPLACED]}),
        {"parent": "$", "path": "$.file"},
    ),
    "lines-in-a-list": (
        printing([{"rule": "a", "file": "a.py", "marks": [{"span": {"line": 1}}, {"span": {"line": 2}}]}]),
        {"evidence": "$.marks[*]", "path": "$.file", "line": "$.span.line"},
    ),
    "events": (
        "; ".join(map(printing, EVENTS)),
        {"findings": "$[?@.type == 'match']", "line": "$.data.line_number", "optional": None},
    ),
    "its-own-errors": (printing({"errors": [], "issues": [EVAL]}), {"errors": "$.errors[*]"}),
    "errors-that-may-be-left-out": (
        printing({"errors": ["cannot read b.py"], "issues": [EVAL]}),
        {"errors": "$.errors[*]", "optional": ["errors"]},
    ),
    "its-own-error": (printing({"error": None, "issues": [EVAL]}), {"errors": "$.error"}),
    "errors-as-findings": (printing({"errors": [EVAL]}), {"findings": "$.errors[*]", "errors": None}),
    "errors-and-warnings": (
        printing({"errors": [], "warnings": [EVAL]}),
        {"findings": "$['errors','warnings'][*]", "errors": None},
    ),
    "other-data": (printing([{"name": "zlib", "version": "1.3", "path": "a.py"}]), {"findings": None}),
    "other-data-in-a-likely-place": (printing({"results": [{"name": "a", "total": 3}]}), {"findings": None}),
    "empty-map-of-any-name": (printing([EVAL | {"captures": {}}]), {"allow_empty": ["$[*].captures"]}),
    "empty-map-in-other-data": (printing({"name": "a", "rule": {}}), {"allow_empty": ["$.rule"]}),
    "own-severities": (printing([EVAL | {"level": "P1"}]), {"severity": "$.level", "severities": None}),
    "ambiguous-severity": (printing([EVAL | {"level": "critical"}]), {"severities": None}),
    "empty-map": (printing([EVAL | {"extras": {}}]), {"allow_empty": ["$[*].extras"]}),
    "harmless-nulls": (
        printing([EVAL | {"priority": None, "fix": {"path": None}}, EVAL | {"file": None, "line": None}]),
        {"severity": "$.level", "optional": ["location"]},
    ),
    "a-verdict-without-a-list": (
        f"if test -s a.py; then {printing({'valid': False})}; exit 1; else {printing({'valid': True})}; fi",
        {"findings": None},
    ),
    "nothing-found": (printing({"results": []}), {"findings": "$.results[*]", "tripwire": False}),
    "null-when-clean": (
        f"if test -s a.py; then {printing({'issues': [EVAL]})}; else {printing({'issues': None})}; fi",
        {"optional": ["findings"]},
    ),
}


@pytest.mark.parametrize(("script", "wanted"), SHAPES.values(), ids=SHAPES)
def test_shapes(script, wanted):
    _, suite = init_here(script)
    assert {key: suite["report"].get(key) for key in wanted} == wanted
    assert_green()


@pytest.mark.parametrize("word", ["{report}", "out.json"])
def test_a_report_in_a_file(word):
    _, suite = init_here(printing([EVAL], '> "$2"'), ["--json", word])
    assert (suite["report"]["from"], suite["run"]["args"]) == ("file", ["--json", "{report}"])
    assert_green()


def test_an_option_that_writes_json_asks_for_none_on_stdout():
    _, suite = init_here("""echo done; echo '{"files": 7}' > $2""", ["--export-json", "r.json"])
    assert (suite["run"]["args"], suite["report"]["from"]) == (["--export-json", "{report}"], "file")


def test_a_help_that_exits_2_is_recorded():
    write_files("..", {"bin/tool": b"#!/bin/sh\necho 'usage: tool [-v]' >&2; exit 2\n"})
    smoke("init", "../bin/tool").expect(0, "The case help expects: exit code 2")
    smoke("run").expect(0)


def test_data_that_looks_like_findings_is_compared_whole():
    init_here("cat a.json", ["go"], {"a.json": '[{"id": "x", "severity": "high", "cost": 1}]'})
    write_files(".", {"first/repo/a.json": '[{"id": "x", "severity": "high", "cost": 2}]'})
    smoke("run").expect(1, "$[0].cost")


def test_a_converter_is_not_held_to_the_shape_of_its_first_input():
    init_here("cat a.json", ["go"], {"a.json": '{"cost": 1}'})
    smoke("add", ".", "other", "--repo", write_files("../other", {"a.json": '{"cost": [1]}'})).expect(0)
    smoke("run").expect(0, "2 passed")


def test_beside_piped_text_a_dot_is_no_folder():
    write_files("..", {"bin/tool": b"#!/bin/sh\ntr a-z A-Z\n"})
    smoke("init", "../bin/tool", "--", ".", stdin=b"quiet").expect(0)
    assert Path("first/expected.txt").read_text() == "QUIET"


def test_without_arguments_it_tries_the_folder():
    _, suite = init_here(f'test -d "$1" || exit 2; {printing([EVAL])}')
    assert suite["run"]["args"] == ["{repo}"]


def test_a_ladder_is_whole_and_in_order():
    ladder = init_here(printing([EVAL | {"level": "MEDIUM"}]))[1]["report"]["severities"]
    assert ladder.index("LOW") < ladder.index("MEDIUM") < ladder.index("HIGH") < ladder.index("CRITICAL")


def test_the_schema_requires_fields_and_fixes_no_value():
    init_here(printing({"results": [EVAL | {"fix": None}], "sizes": {"a.py": 3}, "tally": {"no-eval": 1}}))
    other = {"rule": "b", "level": "error", "file": "c.py", "line": 1, "fix": {"to": ""}, "new": 1}
    assert fits_schema({"results": [other], "sizes": {"c.py": 1}, "tally": {"b": 1}})
    assert fits_schema({"results": [], "sizes": {}, "tally": {}})
    assert not fits_schema({"results": [EVAL], "sizes": {}, "tally": {}})
    assert not fits_schema({"results": [other | {"line": "1"}], "sizes": {}, "tally": {}})


@pytest.mark.parametrize(
    ("change", "on_the_sample", "on_other_input"),
    [
        ({"note": None}, "pass", "pass"),
        ({"url": None}, "fail", "pass"),
        ({"url": ""}, "fail", "pass"),
        ({"tags": []}, "fail", "pass"),
        ({"url": ...}, "fail", "pass"),
        ({"url": 1}, "fail", "fail"),
        ({"message": None}, "fail", "fail"),
        ({"message": ""}, "fail", "fail"),
        ({"message": ...}, "fail", "fail"),
    ],
    ids=str,
)
def test_what_was_always_filled_must_be(change, on_the_sample, on_other_input):
    full = EVAL | {"message": "eval is unsafe", "url": "u", "tags": ["a"], "note": "n"}
    init_here(printing([full, full | {"note": None}]))
    changed = {key: value for key, value in (full | change).items() if value is not ...}
    write_files("..", {"bin/tool": f"#!/bin/sh\n{printing([changed, full])}".encode()})
    assert pipeline.run(load_suite("."), Options()).cases[0].verdict == on_the_sample
    with Path("first/case.toml").open("a") as case:
        case.write("[report]\nsampled = false\n")
    assert pipeline.run(load_suite("."), Options()).cases[0].verdict == on_other_input


def test_what_varies_is_volatile_and_never_expected():
    finding = '{"id": "run%s", "title": "Eval", "file": "%s/a.py", "line": 2}'
    _, suite = init_here(f"printf '[{finding}]' $$ $PWD; mkdir .cache; touch .cache/$$ scan-$$.log")
    assert suite["report"]["volatile"] == ["$[*].id"]
    case = toml_at("first/case.toml")
    assert case["finding"] == [{"where": {"title": "Eval"}, "at": ["a.py:2"]}]
    assert case["may_write"] == [".cache"]
    assert Path("first/after/scan-{~number 0+}.log").exists()
    assert_green()


def test_awkward_text_stays_text():
    name, rule = 'a "b" \'\n[x]\x1b#é.py', 'x"""\\e\x1b\x7f # [run]'
    init_here(printing([EVAL | {"file": name, "line": 1, "rule": rule}]), ["\n[release]"], {name: "x\n"})
    assert toml_at("first/case.toml")["finding"][0]["where"] == {"rule": rule}
    assert_green()


def test_plain_text_gets_no_report_and_is_told_so():
    said, suite = init_here('echo "$PWD/a.py:2: eval"; exit 1')
    assert "report" not in suite
    assert "the text on stdout" in said
    assert Path("first/expected.txt").read_text() == "{repo}/a.py:2: eval\n"
    assert_green()


@pytest.mark.parametrize(
    ("script", "args"),
    [
        ("printf '[[bin]]\\nname = 1\\n'", []),
        ('printf \'{\\n"a": 1}\\n{\\n"a": 2}\\n\'', []),
        ("cat c.py", []),
        ("echo a.py", ["--type", "json"]),
    ],
    ids=["toml", "several-documents", "its-input", "json-as-a-language"],
)
def test_text_that_only_looks_like_a_report(script, args):
    assert "report" not in init_here(script, args, {"c.py": '{"name": value, **others}\n'})[1]


def test_no_report_keeps_broken_json_as_text():
    assert "--no-report" in refused(lambda: init_here(printing('{"a": ...}'))).hint
    init_suite(FirstCall(target="../bin/tool", args=("x",), no_report=True), SILENT)
    assert Path("first/expected.txt").read_text() == '{"a": ...}\n'


def test_add_takes_a_new_kind_of_finding_and_the_first_case_stays_strict():
    known, new = EVAL | {"url": "u"}, EVAL | {"url": None, "captures": {}}
    init_here(f"if test -e new; then {printing([new])}; else {printing([known])}; fi")
    smoke("add", ".", "new", "--repo", write_files("../new", SOURCE | {"new": ""})).expect(0, "WARNING")
    assert toml_at("new/case.toml")["report"] == {"sampled": False, "allow_empty": ["$[*].captures"]}
    write_files("..", {"bin/tool": f"#!/bin/sh\n{printing([EVAL | {'url': None}])}".encode()})
    smoke("run").expect(1, "1 passed, 1 failed", "sampled = false")


def test_false_snippets_are_pointed_out():
    assert "WARNING" in init_here(printing([EVAL | {"snippet": "not in the file"}]))[0]


REFUSED = {
    "cut-off": (printing('[{"rule": "no-'), "cut off"),
    "text-after": (f"{printing([EVAL])}; echo done", "text after"),
    "log-then-clean": ("echo starting; echo []", "text before"),
    "silent-failure": ("exit 3", "exited 3"),
    "usage": ("echo 'Usage: tool DIR'; exit 2", "Usage"),
    "error-in-json": (printing({"error": "no licence"}, "; exit 1"), "no licence"),
    "hollow-root": (printing({}), "empty object"),
    "hollow-part": (printing([EVAL | {"position": {}}]), "--allow-empty"),
    "hollow-location": (printing([{"rule": "a", "evidence": [{}]}]), "empty object"),
    "all-null": (printing([{"rule": None, "line": 0, "evidence": []}]), "no value in any field"),
    "null-findings": (printing([None, None]), "null"),
    "null-among-findings": (printing({"results": [EVAL, None]}), "$.results[*]"),
    "null-evidence": (printing([{"rule": "a", "evidence": None}]), "$[*].evidence"),
    "null-location": (printing([{"rule": "a", "evidence": [None]}]), "$[*].evidence[*]"),
    "all-null-location": (printing([{"rule": "a", "evidence": [{"path": None, "line": None}]}]), "null"),
    "null-path": (printing([EVAL | {"file": None, "line": None}]), "$[*].file"),
    "null-severity": (printing([EVAL | {"level": None}]), "$[*].level"),
    "one-null-severity": (printing([EVAL, OTHER | {"level": None}]), "$[*].level"),
    "lists-a-failure": (printing({"issues": [], "errors": [EVAL]}), "no-eval"),
    "gave-up": (printing({"results": []}, "; exit 2"), "holds no finding"),
    "gave-up-in-its-own-words": (printing({"status": "no licence"}, "; exit 2"), "no licence"),
    "wrapped-crash": (printing([EVAL], "; exit 139"), "exited 139"),
    "wrapped-crash-in-text": ("echo scanning; exit 134", "exited 134"),
    "false-citation": (printing([EVAL, EVAL | {"file": "c.py"}]), "not in the fixture"),
}


@pytest.mark.parametrize(("script", "phrase"), REFUSED.values(), ids=REFUSED)
def test_refusals(script, phrase):
    error = refused(lambda: init_here(script))
    assert error.exit_code == 1
    assert phrase in error.message + error.hint


@pytest.mark.parametrize("args", [["--format=json"], ["-o", "{report}"]])
def test_a_report_that_was_asked_for_must_come(args):
    assert refused(lambda: init_here("echo fine", args)).exit_code == 1


def test_runs_that_disagree_are_refused(tmp_path):
    script = f'{printing([EVAL])}; test -e "{tmp_path}/ran" && exit 1; touch "{tmp_path}/ran"'
    assert "two runs" in refused(lambda: init_here(script)).message


def test_allow_empty_lets_a_named_place_through():
    init_here(printing([EVAL | {"position": {}}]), allow_empty=["$[*].position"])
    assert_green()


def test_allow_empty_must_be_a_query():
    error = refused(lambda: init_here(printing([EVAL]), allow_empty=["$["]))
    assert (error.exit_code, "allow_empty" in error.message) == (2, True)


def test_allow_empty_lets_a_named_null_through():
    init_here(printing([EVAL | {"level": None}]), allow_empty=["$[*].level"])
    assert_green()


@pytest.mark.parametrize("name", ["smoke.toml", "report.schema.json", "first/notes"])
def test_nothing_is_overwritten(name):
    write_files(".", {name: "mine"})
    error = refused(lambda: init_here(printing([EVAL])))
    assert error.exit_code == 2
    assert name.partition("/")[0] in error.message


def test_existing_companions_are_left_alone():
    write_files(".", {"noxfile.py": "mine", ".gitattributes": "mine"})
    said, _ = init_here(printing([EVAL]))
    assert Path("noxfile.py").read_text() == Path(".gitattributes").read_text() == "mine"
    assert "def smoke(" in said
    assert "*/repo/** -text" in said


def test_in_a_project_root_with_a_link_on_path(here, monkeypatch):
    write_files(
        ".", THREE_PLACES | {".git/HEAD": "x", "vendor/repo/a": "x", "out/tool-1": build().read_bytes()}
    )
    Path("out/tool-1").chmod(0o755)
    Path("out/tool").symlink_to("tool-1")
    monkeypatch.setenv("PATH", f"{here / 'out'}{os.pathsep}{os.defpath}")
    init_suite(FirstCall(target="tool", repo=Path(), args=MATCH), SILENT)
    assert toml_at("smoke.toml")["release"]["source"] == "out"
    assert "out/tool-1" not in load_suite(".").cases[0].files()
    assert_green()


@pytest.mark.parametrize(
    ("change", "is_green"),
    [
        ({"message": "Do not call eval on {text}"}, True),
        ({"column": 3}, True),
        ({"message": "???msg.key??? {0}"}, False),
        ({"message": "rules.eval.message"}, False),
        ({"message": "found [object Object]"}, False),
        ({"column": -1}, False),
    ],
)
def test_a_finding_may_be_reworded_but_not_left_unfilled(change, is_green):
    finding = {"rule": "eval", "file": "a.py", "line": 2, "column": 9, "message": "eval is unsafe"}
    init_here(printing([finding]))
    write_files("..", {"bin/tool": f"#!/bin/sh\n{printing([finding | change])}\n"})
    smoke("run").expect(0 if is_green else 1, "" if is_green else "forbid:")


def test_a_placeholder_that_the_fixture_has_excuses_no_other():
    finding = {"rule": "eval", "file": "a.py", "line": 1, "message": "{0} has no argument"}
    init_here(printing([finding]), files={"a.py": "'{0}'.format()\n"})
    write_files("..", {"bin/tool": f"#!/bin/sh\n{printing([finding | {'message': '{0} ???no.key???'}])}\n"})
    smoke("run").expect(1, "not filled in")


def test_a_value_that_moves_in_a_whole_report_is_held_to_its_mask():
    script = """echo '{"files": 7, "at": "'$(date +%FT%T.%NZ)'", "pid": '$$'}'"""
    init_here(script)
    assert_green()
    for old, new in ("$(date +%FT%T.%NZ)", "1970-01-01T00:00:00Z"), ("$$", "-1"), ("$$", "1e308"):
        write_files("..", {"bin/tool": f"#!/bin/sh\n{script.replace(old, new)}\n"})
        smoke("run").expect(1, "differs from expected.json")
