import pytest

from testkit.command import smoke
from testkit.suites import specimen_suite

NAMES = ("json", "junit", "html", "summary")


@pytest.mark.parametrize(
    ("lost", "fault", "code"), [*((name, None, 3) for name in NAMES), ("json", "hollow-findings", 1)]
)
def test_an_unwritable_output_is_named_and_loses_no_other(tmp_path, lost, fault, code):
    suite = specimen_suite(tmp_path, fault)
    paths = {name: suite / name for name in NAMES} | {lost: suite / "smoke.toml" / "below-a-file"}
    flags = [f"--{name}={paths[name]}" for name in NAMES[:3]]
    done = smoke(
        "run", suite, *flags, env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": paths["summary"]}
    )
    done.expect(code, "cannot write", str(paths[lost]))
    assert [name for name in NAMES if not paths[name].exists()] == [lost]


@pytest.mark.parametrize("in_actions", [True, False])
def test_github_gets_its_reports_only_in_actions(tmp_path, in_actions):
    summary = tmp_path / "summary"
    variables = {"GITHUB_ACTIONS": str(in_actions).lower(), "GITHUB_STEP_SUMMARY": summary}
    done = smoke("run", specimen_suite(tmp_path, "hollow-findings"), cwd=tmp_path, env=variables).expect(1)
    assert ("\n::error file=one/case.toml,title=one " in done.stdout) == in_actions
    assert summary.exists() == in_actions


def test_no_renderer_is_imported_unasked(tmp_path):
    run, profile = ["run", specimen_suite(tmp_path / "suite")], {"PYTHONPROFILEIMPORTTIME": 1}
    plain = smoke(*run, env=profile).expect(0).stderr
    outputs = ["--html", tmp_path / "page.html", "--junit", tmp_path / "junit.xml"]
    asked = smoke(*run, *outputs, env=profile | {"GITHUB_ACTIONS": "true"}).expect(0).stderr
    for module in ("jinja2", "markupsafe", "harness.output.junit", "harness.output.github"):
        assert module in asked
        assert module not in plain
