from pathlib import Path

import pytest

from harness.errors import SuiteError
from harness.record.draft import FirstCall, draft_as_it_is, find_target
from harness.record.inputs import take_inputs
from harness.tree import Entry
from testkit.suites import write_files


def taken(args, repo=None, stdin=""):
    return take_inputs(repo and Path(repo), args, stdin, Path("/bin/sh"))


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        (".", "."),
        ("{repo}/src", "{repo}/src"),
        ("json", "json"),
        ("src/a.py", "src/a.py"),
        ("app", "{repo}"),
        ("./app/", "{repo}"),
        ("link", "{repo}"),
        ("HERE/app/src/a.py", "{repo}/src/a.py"),
        ("--js=app/src/*.js", "--js={repo}/src/*.js"),
        ("application", "application"),
        ("--config=rules.toml", "--config={repo}/rules.toml"),
        ("-cHERE/rules.toml", "-c{repo}/rules.toml"),
        ("@HERE/rules.toml", "@{repo}/rules.toml"),
        ("--set=rules=HERE/rules.toml", "--set=rules={repo}/rules.toml"),
        ("file://HERE/rules.toml", "file://{repo}/rules.toml"),
        ("HERE/rules.toml:HERE/app/src", "{repo}/rules.toml:{repo}/src"),
        ("sqlite://HERE/rules.toml", "sqlite://{repo}/rules.toml"),
        ("sqlite:///HERE/rules.toml", "sqlite:///{repo}/rules.toml"),
        ("/HERE/rules.toml", "{repo}/rules.toml"),
        ("-outHERE/rules.toml", "-out{repo}/rules.toml"),
        ("/bin/sh", "/bin/sh"),
        ("x,HERE/rules.toml", "x,{repo}/rules.toml"),
        ("rm '../suite/rules.toml'", "rm '{repo}/rules.toml'"),
        *[
            (same, same)
            for same in ("/dev/stdin", "/api/users", "s/a/b/", "https://x.test/tmp/a", "a..b", "/")
        ],
        ("x" * 5000, "x" * 5000),
    ],
    ids=lambda text: text[:20],
)
def test_arguments_point_into_the_copy(here, typed, wanted):
    write_files(here, {"app/src/a.py": "", "app/app/b.py": "", "rules.toml": "strict"})
    Path("link").symlink_to("app")
    inputs = taken([typed.replace("HERE", str(here))], "app")
    assert inputs.args == [wanted]
    assert inputs.files.get("rules.toml") == (Entry(b"strict") if "rules" in typed else None)


def test_from_inside_the_folder_words_stay_words(here):
    write_files(here.parent, {"a.py": ""})
    assert taken(["check", "..", "../a.py"], "..").args == ["check", "{repo}", "{repo}/a.py"]


def test_two_files_of_one_name_are_both_copied(here):
    write_files(here.parent, {"one/a b.txt": "1", "two/a b.txt": "2"})
    inputs = taken(["../one/a b.txt", "../two/a b.txt"])
    assert [inputs.files[word.removeprefix("{repo}/")].data for word in inputs.args] == [b"1", b"2"]


def test_a_piped_list_of_files_points_into_the_copy(here):
    write_files(here.parent, {"a.txt": "1"})
    inputs = taken(["-"], stdin=f"{here.parent}/a.txt\n/etc/passwd\n")
    assert (inputs.stdin, list(inputs.files)) == ("{repo}/a.txt\n/etc/passwd\n", ["a.txt"])


def test_a_folder_named_npm_is_not_the_registry(here):
    write_files(here, {"npm/tool": "#!/bin/sh"})
    assert draft_as_it_is(FirstCall(target="npm/tool")).release == {"source": "./npm"}


def test_a_missing_binary(here):
    with pytest.raises(SuiteError, match="neither a file nor a command"):
        find_target("./absent")
