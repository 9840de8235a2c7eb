import pytest

from testkit.suites import write_files


@pytest.fixture
def beside_a_sample(tmp_path, monkeypatch):
    folder = write_files(tmp_path / "here", {"sample/a.txt": "one word\n"})
    monkeypatch.chdir(folder)
    return folder
