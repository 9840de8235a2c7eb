"""How the stages say what they are doing. This base class stays silent; the terminal overrides it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    def note(self, message: str) -> None:
        """Tell the user something now, such as a wait for a rate limit."""

    def log(self, message: str) -> None:
        """Say how far a long task has come, where no bar shows that."""

    @contextmanager
    def task(
        self, label: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        """Show a task while the block runs. Yields a function that advances it by an amount."""
        yield lambda amount: None


SILENT = Progress()
