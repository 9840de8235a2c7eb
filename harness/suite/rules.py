"""What `smoke.toml` must satisfy beyond its types."""

from collections.abc import Iterable

from harness.platforms import CPU_LEVELS, parse_platform
from harness.sizes import parse_size
from harness.suite.model import HOST, VARIANTS, Environment, Platform, SuiteFile
from harness.suite.toml_file import BadKey, at_key, require_known

_PROMISE_SYSTEMS = {
    "min_glibc": ("linux",),
    "static": ("linux",),
    "min_macos": ("macos",),
    "min_cpu": ("linux", "macos", "windows"),
    "libraries": ("linux", "macos", "windows"),
}
_CONTAINER_OPTIONS = ("user", "read_only", "noexec_tmp", "memory")


def check_suite(table: SuiteFile) -> None:
    require_known("reference", [table.reference] if table.reference else [], table.platforms, "platform")
    require_known("run.variants", table.run.variants, VARIANTS, "variant")
    check_variables("run.env", table.run.env)
    _check_size("run.max_output", table.run.max_output)


def check_platform(platform: Platform) -> None:
    key = f"platforms.{platform.name}"
    with at_key(key):
        target = platform.target
    for promise, systems in _PROMISE_SYSTEMS.items():
        if getattr(platform, promise) not in (None, False) and target.os not in systems:
            raise BadKey(f"{key}.{promise}", f"applies only to {', '.join(systems)}")
    if platform.min_cpu:
        require_known(
            f"{key}.min_cpu", [platform.min_cpu], CPU_LEVELS.get(target.arch, ()), "processor level"
        )
    check_releases(f"{key}.releases", platform.releases)
    _check_size(f"{key}.max_size", platform.max_size)


def check_environment(environment: Environment, platforms: dict[str, Platform]) -> None:
    key = f"environments.{environment.name}"
    if environment.name in (HOST, "all"):
        raise BadKey(key, "this name is reserved")
    if bool(environment.image) == bool(environment.cpu):
        raise BadKey(key, "needs either image or cpu")
    if environment.cpu:
        levels = [level for levels in CPU_LEVELS.values() for level in levels]
        require_known(f"{key}.cpu", [environment.cpu], levels, "processor level")
        for option in _CONTAINER_OPTIONS:
            if (value := getattr(environment, option)) is not None and value is not False:
                raise BadKey(f"{key}.{option}", "needs image")
    _check_size(f"{key}.memory", environment.memory)
    require_known(f"{key}.platforms", environment.platforms, platforms, "platform")
    for name in environment.platforms or ():
        if not environment.can_apply_to(parse_platform(name)):
            raise BadKey(f"{key}.platforms", f"{name} cannot run in this environment")
    if not any(environment.applies_to(platform) for platform in platforms.values()):
        raise BadKey(key, "applies to none of the suite's platforms")


def check_releases(key: str, releases: str | None) -> None:
    if releases is None:
        return
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        SpecifierSet(releases)
    except InvalidSpecifier:
        raise BadKey(key, f'{releases!r} is not a filter such as ">=0.3.1,<2"') from None


def check_variables(key: str, names: Iterable[str]) -> None:
    for name in names:
        if not name or "=" in name or "\0" in name:
            raise BadKey(key, f"{name!r} is not a variable's name")


def _check_size(key: str, size: str | int | None) -> None:
    if size is not None:
        with at_key(key):
            parse_size(size)
