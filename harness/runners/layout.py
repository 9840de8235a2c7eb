"""What a run sees: its paths, its files, its commands and its variables. The same for every runner."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.errors import SuiteError
from harness.runners.base import Invocation
from harness.tree import FOLDER, Tree
from harness.versions import fill


class Layout(NamedTuple):
    """Paths as the binary sees them."""

    binary: str
    scratch: str
    repo: str
    home: str
    temp: str
    report: str
    windows: bool

    @classmethod
    def under(cls, scratch: str, binary: str, parent_folder: str, *, windows: bool = False) -> "Layout":
        slash = "\\" if windows else "/"
        # A parent folder gets a level of its own, so that it may be named `home` or `tmp`.
        copy = ("in", parent_folder, "repo") if parent_folder else ("repo",)
        repo, home, temp, report = (
            f"{scratch}{slash}{name}" for name in (slash.join(copy), "home", "tmp", "report.json")
        )
        return cls(binary, scratch, repo, home, temp, report, windows)

    def with_report(self, name: str) -> "Layout":
        slash = "\\" if self.windows else "/"
        return self._replace(report=f"{self.scratch}{slash}{name}")

    @property
    def placeholders(self) -> dict[str, str]:
        return {"binary": self.binary, "repo": self.repo, "report": self.report}

    def command(self, template: Sequence[str]) -> tuple[str, ...]:
        values = self.placeholders
        command = tuple(fill(word, values) for word in template)
        if any("\0" in word for word in command):
            raise SuiteError(f"the command {list(template)} holds a NUL character", "Take it out.")
        return command

    def stdin(self, invocation: Invocation) -> bytes:
        values = self.placeholders
        if self.windows:  # a backslash would break the JSON around it
            values = {name: path.replace("\\", "/") for name, path in values.items()}
        return fill(invocation.stdin, values).encode("utf-8", "surrogateescape")

    def variables(self, system: Mapping[str, str], invocation: Invocation) -> dict[str, str]:
        """The clean environment, with what the system needs and then the invocation's own on top."""
        variables = {
            "HOME": self.home,
            "TMPDIR": self.temp,
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            **system,
        }
        for given, value in invocation.env.items():
            name = given.upper() if self.windows else given
            if not name or "=" in name or "\0" in name + (value or ""):
                raise SuiteError(f"{given!r} cannot be set in the environment", "Take out any = or NUL.")
            if value is None:
                variables.pop(name, None)
            else:
                variables[name] = fill(value, self.placeholders)
        return variables


def with_folders(files: Tree) -> Tree:
    """The tree as it is once written: with the folders that it implies, and nothing special."""
    whole = {name: entry for name, entry in files.items() if entry.kind != "special"}
    for name in list(whole):
        while (name := posixpath.dirname(name)) and name not in whole:
            whole[name] = FOLDER
    return dict(sorted(whole.items()))
