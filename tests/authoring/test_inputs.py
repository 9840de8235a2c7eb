from pathlib import Path

import pytest

from harness.authoring.inputs import point_into_copy
from harness.authoring.target import find_binary, source_of
from harness.errors import SuiteError
from harness.tree import read_tree
from tests.support.suites import write_files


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
        ("--config=rules.toml", "--config=HERE/rules.toml"),
        ("x" * 5000, "x" * 5000),
    ],
    ids=lambda text: text[:20],
)
def test_arguments_point_into_the_copy(here, typed, wanted):
    write_files(here, {"app/src/a.py": "", "app/app/b.py": "", "rules.toml": ""})
    Path("link").symlink_to("app")
    typed, wanted = (text.replace("HERE", str(here)) for text in (typed, wanted))
    assert point_into_copy([typed], Path("app"), read_tree("app")) == [wanted]


def test_from_inside_the_folder_words_stay_words(here):
    write_files(here.parent, {"a.py": ""})
    args = point_into_copy(["check", "..", "../a.py"], Path(".."), read_tree(".."))
    assert args == ["check", "{repo}", "{repo}/a.py"]


def test_a_folder_named_npm_is_not_the_registry():
    assert source_of(Path("npm/tool")) == "./npm"


def test_a_missing_binary(here):
    with pytest.raises(SuiteError, match="neither a file nor a command"):
        find_binary("./absent")
