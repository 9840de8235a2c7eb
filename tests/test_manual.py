"""The manual's examples run, and it leaves out no key, flag or page."""

import re
import shutil

import click
import msgspec
import pytest

from harness.cli import commands
from harness.suite import model
from harness.suite.load import load_suite
from harness.suite.variants import VARIANTS
from specimen.build import build
from testkit.command import ROOT, smoke_json
from testkit.suites import HERE, script_suite, write_files
from tests.support.manual import blocks, follow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_TABLES = ["docs/environments.md", "docs/explore.md", "docs/history.md"]


@pytest.mark.registry
@pytest.mark.skipif(HERE != "linux-x64", reason="the page names this platform")
def test_the_tutorial(tmp_path):
    follow("docs/tutorial.md", tmp_path)


@pytest.mark.registry
@pytest.mark.skipif(HERE != "linux-x64", reason="the page names this platform")
def test_a_server(tmp_path):
    follow("docs/servers.md", tmp_path)


@pytest.mark.registry
def test_your_own_tests(tmp_path):
    follow("docs/own-tests.md", tmp_path)


def test_a_json_report(tmp_path):
    follow("docs/json-reports.md", write_files(tmp_path, {"dist/scanner": build().read_bytes()}))


def test_snapshots(tmp_path):
    follow("docs/snapshots.md", tmp_path)


def test_the_references_examples_load(tmp_path):
    (_, suite), (_, case), (_, steps) = blocks("docs/suites.md", "toml")
    for page in OTHER_TABLES:
        suite += "".join(table for _, table in blocks(page, "toml"))
    files = {"smoke.toml": suite, "one/case.toml": case, "two/case.toml": steps, "report.schema.json": "{}"}
    for number, (_, server) in enumerate(blocks("docs/servers.md", "toml")):
        files[f"server-{number}/case.toml"] = server
    assert load_suite(write_files(tmp_path, files)).cases[0].findings[0].min_locations == 2


def test_the_reference_has_every_key():
    pages = ["docs/suites.md", "docs/servers.md", "docs/releases.md", *OTHER_TABLES]
    text = "".join(example for page in pages for _, example in blocks(page, "toml"))
    tables = [
        value for value in vars(model).values() if isinstance(value, type) and issubclass(value, model.Table)
    ]
    keys = {field.encode_name for table in tables for field in msgspec.structs.fields(table)}
    assert [key for key in keys if not re.search(rf"\b{key} = |[.\[]{key}[].]", text)] == []
    assert [name for name in VARIANTS if f"`{name}`" not in (ROOT / "docs/explore.md").read_text()] == []


def test_the_commands_page_has_every_command_and_flag():
    text = (ROOT / "docs/commands.md").read_text()
    shared = text.partition("## Shared flags")[2].partition("## Exit codes")[0]
    context = click.Context(commands)
    for name in commands.list_commands(context):
        row = next(line for line in text.splitlines() if re.match(rf"\| \[?`{name} ", line))
        flags = [
            flag
            for option in commands.get_command(context, name).params
            for flag in option.opts
            if "--" in flag
        ]
        assert [flag for flag in flags if f"`{flag}" not in row + shared] == [], name


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.parent == ROOT or f"docs/{page.name}" in PAGES[0].read_text()
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], f"{target}#{anchor}"


def test_a_new_check_is_one_row(tmp_path):
    (_, function), (_, diff) = blocks("docs/architecture.md", "python", "diff")
    row = diff.partition("+")[2]
    registry = shutil.copytree(ROOT / "harness", tmp_path / "harness") / "judge/registry.py"
    registry.write_text(registry.read_text().replace("RULES = (\n", f"{function}\nRULES = (\n{row}"))
    skipping = {"one/case.toml": "", "two/case.toml": 'skip = { nul = "it prints paths" }'}
    script_suite(tmp_path / "suite", r"printf 'a\0'", skipping)
    done = smoke_json("run", "suite", cwd=tmp_path, cold=True).expect(1, "nul: stdout holds a NUL byte")
    assert done.verdicts() == {"one": "fail", "two": "pass"}
