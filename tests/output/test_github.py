import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from harness.output.github import SUMMARY_BYTES, annotations, append_summary, render_summary
from harness.result import Check
from tests.output.results import artifact, case, hostile_result, result_of


def parse(command):
    level, properties, message = re.fullmatch(r"::(\w+) ([^:\r\n]*)::([^\r\n]*)", command).groups()
    pairs = (pair.split("=", 1) for pair in properties.split(","))
    return {"level": level, "message": unquote(message), **{name: unquote(value) for name, value in pairs}}


def test_an_annotation_points_at_the_case_and_survives_escaping(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    result = result_of(case("fine"), case("a,b", "fail", "100%0A\nsecond: line", variant="x:y"))
    assert list(map(parse, annotations(result, tmp_path / "smoke"))) == [
        {
            "level": "error",
            "file": "smoke/a,b/case.toml",
            "title": "a,b [x:y]  linux-x64  host",
            "message": "populated: 100%0A\nsecond: line\nthe next step",
        }
    ]
    assert "file" not in parse(annotations(result, tmp_path.parent)[0])
    assert "file" not in parse(annotations(result)[0])
    alike = result_of(*(case("a", "fail", variant=name, cause="one crash") for name in "xy"))
    assert [parse(command)["file"] for command in annotations(alike, tmp_path)] == ["a/case.toml"]


@pytest.mark.parametrize(
    ("result", "levels"),
    [
        (result_of(case("a")), []),
        (result_of(case("a", "known"), case("b", "flaky", allow_flaky=True)), ["warning", "warning"]),
        (result_of(case("a", "flaky")), ["error"]),
        (result_of(case("a", "skipped")), ["error"]),
        (result_of(case("a"), artifacts=[artifact(Check("version", "fail"))]), ["error"]),
        (result_of(case("a"), checks=[Check("results", "error")]), ["error"]),
    ],
)
def test_only_what_blocks_is_an_error(result, levels):
    assert [parse(command)["level"] for command in annotations(result)] == levels


@pytest.mark.parametrize(("failures", "last"), [(10, "9  linux-x64  host"), (25, "16 more problems")])
def test_the_tenth_annotation_counts_the_rest(failures, last):
    commands = annotations(result_of(*(case(str(number), "fail") for number in range(failures))))
    assert (len(commands), parse(commands[-1])["title"]) == (10, last)


@pytest.mark.parametrize("character", ["x", "\x1b", "😀"])
def test_a_long_message_keeps_its_start_and_its_rerun_command(character):
    [command] = annotations(result_of(case("a", "fail", character * 9000, rerun="native-smoke run")))
    message = parse(command)["message"]
    assert len(message.encode("utf-16-le")) <= 2 * 4096
    assert message.startswith("populated: ")
    assert message.endswith("Rerun: native-smoke run")


def test_hostile_text_forges_no_command():
    commands = annotations(hostile_result())
    assert [set(parse(command)) for command in commands] == [{"level", "title", "message"}] * 3
    assert not re.search(r"##\[|[\x00-\x1f]", "".join(commands))


def test_hostile_text_is_neither_markdown_nor_html_in_the_summary():
    summary = render_summary(hostile_result()).decode()
    assert {token.type for token in MarkdownIt().parse("earlier text" + summary)[3:]} == {"html_block"}
    harmless = render_summary(hostile_result("text")).decode()
    assert re.findall(r"<[^>]*>", summary) == re.findall(r"<[^>]*>", harmless)
    assert "&lt;script&gt;" in summary
    assert not re.search(r"(?m)##\[|^\s*::", summary)


@pytest.mark.parametrize("room", [0, 50, 400, 20_000, SUMMARY_BYTES - 10])
def test_the_summary_fits_beside_what_is_there(tmp_path, room):
    path, earlier = tmp_path / "summary", b"x" * (SUMMARY_BYTES - room)
    path.write_bytes(earlier)
    append_summary(result_of(*(case(str(number), "fail", '"é' * 3000) for number in range(200))), path)
    content = path.read_bytes()
    assert content.startswith(earlier)
    assert len(content) <= SUMMARY_BYTES
    assert (b"200 failed" in content and b"More is left out" in content) == (room >= 400)


def test_a_failure_among_thousands_of_passes_is_in_the_summary():
    result = result_of(*(case(str(number)) for number in range(2000)), case("last", "fail"))
    summary = render_summary(result).decode()
    assert "<tr><td><code>last</code></td><td><b>✕ fail</b></td></tr>" in summary
    assert "Not shown: 1,951 cases" in summary
