"""Whether an option or a subcommand sounds as if it could do harm. Not every system can confine a run."""

import re
import tomllib
from functools import cache
from pathlib import Path


def risk_of(name: str, description: str = "") -> str | None:
    """What it seems to do, such as "publishes", or None. `name` may be `self-update` or `--mode=upload`."""
    words = re.sub(r"[-_=:]+|(?<=[a-z])(?=[A-Z])", " ", name).strip()
    for risk, pattern in _patterns().items():
        if pattern.search(f"{words}. {description}"):
            return risk
    return None


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {risk: re.compile(rf"(?i)\b(?:{'|'.join(words)})\b") for risk, words in table.items()}
