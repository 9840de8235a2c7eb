"""Where a result goes besides the terminal."""

from pathlib import Path
from typing import Any, NamedTuple

from harness.result import Result


class Outputs(NamedTuple):
    json_file: Path | None = None
    junit_file: Path | None = None
    html_file: Path | None = None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "Outputs":
        """Remove the output flags from a command's."""
        return cls(*(flags.pop(name) for name in cls._fields))

    def write(self, result: Result) -> int:
        """Returns the result's exit code."""
        if self.json_file:
            result.save(self.json_file)
        return result.exit_code
