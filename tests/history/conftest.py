import pytest

from harness.history.store import Series, Store
from harness.history.tracking import track
from harness.suite.load import load_suite
from harness.suite.selection import Options
from testkit.suites import RELEASE, script_suite


class History:
    """A suite on disk and its history folder, fed with made-up results."""

    def __init__(self, root):
        self.root, self.folder = root, root / "history"
        self.configure()

    def configure(self, extra='[history]\nfail_on = ["time", "memory", "size"]\n'):
        files = {"smoke.toml": f'name = "demo"\n{RELEASE}{extra}', "one/case.toml": "", "two/case.toml": ""}
        self.suite = load_suite(script_suite(self.root / "suite", "true", files))

    def pin(self, result, env="host"):
        series = Series(result.suite, result.artifacts[0].platform, env)
        return Store(self.folder).add(series, "baseline", result)

    def track(self, result, **options):
        return track(result, self.suite, self.folder, Options(**options))


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)
