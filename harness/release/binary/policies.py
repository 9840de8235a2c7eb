"""What a system can be counted on to have: auditwheel's policies for Linux, and delvewheel's DLLs."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.platforms import Claim
from harness.release.binary.facts import is_newer, systems
from harness.versions import version_key


class Policy(Struct):
    name: str  # manylinux_2_17
    symbol_versions: dict[str, dict[str, list[str]]]  # by processor, then by the word before the version
    lib_whitelist: list[str]
    blacklist: dict[str, list[str]]  # symbols that not every build of a library exports

    @property
    def floor(self) -> str:
        return self.name.partition("_")[2].replace("_", ".")


@cache
def _policies(family: str) -> list[Policy]:
    """Oldest first. Importing auditwheel's own reader would take longer than the check."""
    package = find_spec("auditwheel")
    assert package
    stated = json.loads(
        Path(str(package.origin)).with_name("policy").joinpath(f"{family}-policy.json").read_bytes()
    )
    policies = [policy for policy in msgspec.convert(stated, list[Policy]) if policy.name != "linux"]
    return sorted(policies, key=lambda policy: version_key(policy.floor))


def policy_of(claim: Claim) -> Policy | None:
    """A tag between two policies is held to the older."""
    if claim.kind != "wheel" or not claim.libc:
        return None
    if claim.libc == "musl":
        return _policies("musllinux")[-1]
    policies = _policies("manylinux")
    return next((one for one in reversed(policies) if not is_newer(one.floor, claim.floor)), policies[0])


def allows_version(policy: Policy, claim: Claim, needed: str) -> bool:
    """Whether every system of the tag has a symbol version such as CXXABI_1.3.9."""
    word, _, version = needed.partition("_")
    machine = next((name for name in policy.symbol_versions if claim.text.endswith(f"_{name}")), "")
    known = policy.symbol_versions.get(machine, {}).get(word)
    is_past_the_data = policy is _policies("manylinux")[-1] and is_newer(claim.floor, policy.floor)
    if version[:1].isdigit() and (word == "GLIBC" or is_past_the_data):  # the tag itself names its glibc
        return True
    return known is None or version in known


@cache
def unportable_symbols() -> set[str]:
    symbols = {"PyFPE_jbuf"}  # only a Python built with --with-fpectl has it
    for policy in _policies("manylinux") + _policies("musllinux"):
        symbols.update(*policy.blacklist.values())
    return symbols


def is_part_of_windows(dll: str) -> bool:
    """delvewheel lists those of Windows 7 for Intel, and those of Windows 10 for arm64."""
    from delvewheel._dll_list import ignore_names

    if dll.startswith(("api-ms-win-", "ext-ms-win-")) or dll in systems()["pe"]["system_dlls"]:
        return True
    return any(dll in names for names in ignore_names.values())
