"""What a `source`, a `--from` or a TARGET names."""

from typing import Literal, NamedTuple

Kind = Literal["github", "npm", "pypi", "url", "local"]
TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")  # the download may need these variables; the release never gets them
_REGISTRIES: tuple[Kind, ...] = ("github", "npm", "pypi")


class SourceName(NamedTuple):
    kind: Kind
    name: str  # OWNER/REPO, a package, an address or a path. Empty for `npm`, whose assets name the packages

    @property
    def is_registry(self) -> bool:
        """It lists its releases."""
        return self.kind in _REGISTRIES

    @property
    def is_package(self) -> bool:
        """Users install it with pip or npm."""
        return self.kind in ("npm", "pypi")

    def __str__(self) -> str:
        if self.is_registry:
            return f"{self.kind}:{self.name}" if self.name else self.kind
        is_ambiguous = self.kind == "local" and parse_source(self.name).kind != "local"
        return f"./{self.name}" if is_ambiguous else self.name


def parse_source(text: str) -> SourceName:
    if text == "npm":
        return SourceName("npm", "")
    for kind in _REGISTRIES:
        if text.startswith(f"{kind}:"):
            return SourceName(kind, text.removeprefix(f"{kind}:"))
    is_url = text.lower().startswith(("https://", "http://"))
    return SourceName("url" if is_url else "local", text)
