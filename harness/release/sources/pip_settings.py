"""The user's pip, and where and how its settings say to look for packages."""

import configparser
import os
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from harness.errors import NoVerdict
from harness.release.sources.source import run_tool
from harness.versions import numbers_of

_OTHER_NAMES = {"pypi-url": "index-url", "default-timeout": "timeout"}
_LISTS = ("extra-index-url", "find-links", "trusted-host")
_SWITCHES = ("no-index", "no-proxy-env")


class PipSettings(Struct, frozen=True, kw_only=True, rename="kebab"):
    index_url: str = ""
    extra_index_url: list[str] = []
    no_index: bool = False
    find_links: list[str] = []
    trusted_host: list[str] = []
    cert: str = ""
    client_cert: str = ""
    proxy: str = ""
    no_proxy_env: bool = False
    keyring_provider: str = ""
    timeout: float = 0


def read_settings() -> PipSettings:
    """As `pip download` has them. `pip config list` does not show which of two files wins."""
    sections: dict[str, dict[str, str]] = {"global": {}, "download": {}, "environment": {}}
    for file in _config_files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(file, encoding="locale")
        except (configparser.Error, UnicodeDecodeError):  # whose message would quote a line
            raise NoVerdict(f"pip's settings in {file} are malformed", "Correct them.") from None
        for section in filter(parser.has_section, ("global", "download")):
            sections[section] |= {_setting(key): value for key, value in parser.items(section)}
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            sections["environment"][_setting(name.removeprefix("PIP_"))] = value

    stated: dict[str, str] = {}
    for values in sections.values():
        stated |= {key: value for key, value in values.items() if value}
    lists = {key: stated.get(key, "").split() for key in _LISTS}
    switches = {key: stated.get(key, "").lower() in ("1", "y", "yes", "t", "true", "on") for key in _SWITCHES}
    try:
        return msgspec.convert({**stated, **lists, **switches}, PipSettings, strict=False)
    except msgspec.ValidationError as error:
        raise NoVerdict(f"pip's settings are malformed: {error}", "Correct them.") from error


def _setting(key: str) -> str:
    key = key.lower().replace("_", "-").removeprefix("--")
    return _OTHER_NAMES.get(key, key)


def _config_files() -> list[Path]:
    """The system's, the user's, that of pip's environment, and PIP_CONFIG_FILE. A later one wins."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    system = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    user = platformdirs.user_config_path("pip", appauthor=False, roaming=True)
    if sys.platform == "linux":
        system.append("/etc")
    if sys.platform == "darwin" and not user.is_dir():
        user = Path("~/.config/pip").expanduser()
    folders = [Path(folder) for folder in system]
    if not named or not Path(named).exists():
        folders += [Path(os.path.expanduser("~/pip" if os.name == "nt" else "~/.pip")), user]  # noqa: PTH111 - never raises
    pip = _pip_on_path()
    folders.append(Path(pip).resolve().parents[1] if pip else Path(sys.prefix))
    files = [folder / ("pip.ini" if os.name == "nt" else "pip.conf") for folder in folders]
    return [*files, Path(named)] if named else files


def _pip_on_path() -> str | None:
    return shutil.which("pip") or shutil.which("pip3")


def pip_command() -> list[str]:
    if pip := _pip_on_path():
        return [pip]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    raise NoVerdict("pip is not on the PATH", "Install pip.")


def pips_python() -> tuple[int, ...]:
    """The version of the Python that pip runs on, and so installs for."""
    pip = _pip_on_path()
    return (pip and _python_of(pip)) or sys.version_info[:2]


@cache
def _python_of(pip: str) -> tuple[int, ...]:
    said = run_tool([pip, "--version"], {}).stdout  # pip 25.0 from ... (python 3.12)
    return tuple(numbers_of(said.partition("(python ")[2]))
