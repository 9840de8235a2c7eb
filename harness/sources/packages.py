"""What the npm and PyPI sources share: both go through the user's own package manager."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.sources import cache
from harness.sources.source import LATEST, Asset, Source, is_glob
from harness.text import decoded, first_lines
from harness.versions import version_of

TOOL_TIMEOUT = 900
# npm and pip both take a word with such an ending for a local file.
_FILE_ENDING = r"(?i)\.(tgz|tar|gz|bz2|xz|lz|lzma|tbz|txz|tlz|zip|whl)$"


class Reply(NamedTuple):
    ok: bool
    stdout: str
    stderr: str


class PackageSource(Source):
    """A published version never changes, so one that is cached is served without asking again."""

    needs_verifying = False
    version_form: str
    version = ""

    @abstractmethod
    def latest(self) -> str: ...

    @abstractmethod
    def check_asset(self, asset: str) -> None:
        """Refuse what the tool could read as an option, a path or a range."""

    @abstractmethod
    def download(self, asset: str, folder: Path) -> Path: ...

    @abstractmethod
    def configuration(self) -> object:
        """Whatever in the environment decides which registry answers."""

    def open(self, tag: str) -> None:
        self.tag = self.latest() if tag == LATEST else tag
        self.version = version_of(self.tag) or self.tag
        require(self.version, self.version_form, f"an exact version on {self.label}", "1.2.3")

    def find(self, pattern: str) -> Asset:
        self.check_asset(pattern)

        def save(folder: Path) -> Path:
            with self.request.progress.task(f"{pattern} {self.version}"):
                return self.download(pattern, folder)

        return Asset(pattern, save, self._identity(pattern), is_named_on_saving=True)

    def has(self, pattern: str) -> bool:
        import tempfile

        if is_glob(pattern):
            return super().has(pattern)
        fact = f"exists {self._identity(pattern)}"
        if not cache.is_remembered(fact):
            try:
                with tempfile.TemporaryDirectory() as folder:
                    self.find(pattern).save(Path(folder))
            except BrokenRelease as error:
                if error.check == "asset":
                    return False
                raise
            cache.remember(fact)
        return True

    def _identity(self, asset: str) -> str:
        return ascii((self.label, asset, self.version, self.configuration()))


def require(word: str, form: str, meaning: str, example: str) -> None:
    if not re.fullmatch(form, word, re.ASCII) or re.search(_FILE_ENDING, word):
        raise SuiteError(f"{word!r} is not {meaning}", f"Write one such as {example}.")


def variables(wanted: Callable[[str], object]) -> list[tuple[str, str]]:
    return sorted((name.lower(), value) for name, value in os.environ.items() if wanted(name.lower()))


def run_tool(command: list[str], defaults: Mapping[str, str]) -> Reply:
    """`defaults` are variables that the user's own settings override."""
    import subprocess

    own = {name.lower() for name in os.environ}
    env = {name: value for name, value in defaults.items() if name.lower() not in own} | dict(os.environ)
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=TOOL_TIMEOUT
        )
    except subprocess.TimeoutExpired as error:
        message = f"{command[0]} did not finish in {TOOL_TIMEOUT} seconds"
        raise NoVerdict(message, "Check the network, then run again.") from error
    except OSError as error:
        raise NoVerdict(f"cannot start {command[0]}: {error.strerror}", "Install it again.") from error
    return Reply(done.returncode == 0, decoded(done.stdout), decoded(done.stderr))


def tool_failed(tool: str, doing: str, output: str) -> NoVerdict:
    quoted = first_lines(re.sub(r"(?<=://)[^/\s]*@", "", output))
    return NoVerdict(
        f"{tool} could not {doing}{quoted}",
        f"Check the network, the free space, and {tool}'s registry settings and login.",
    )
