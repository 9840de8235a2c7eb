import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder, with room beside it."""
    folder = tmp_path / "suite"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
