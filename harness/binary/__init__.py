"""Facts read from ELF, Mach-O and PE files on any host, and the checks of them."""

from harness.artifact import Artifact
from harness.binary import format_checks, promises
from harness.binary.facts import Facts, describe_facts
from harness.binary.reading import file_facts, with_shipped_libraries
from harness.errors import NoVerdict
from harness.result import Check
from harness.suite.model import Platform

__all__ = ["Facts", "check_binary", "describe_facts", "needs_emulated_run", "read_facts"]


def read_facts(artifact: Artifact) -> Facts:
    """Each file's facts are cached by its hash. What the archive ships with it is looked up every time."""
    try:
        facts = file_facts(artifact.binary, artifact.binary_sha256)
        return with_shipped_libraries(artifact, facts) if facts.libraries else facts
    except OSError as error:
        message = f"cannot read {error.filename or artifact.binary}: {error.strerror}"
        raise NoVerdict(message, "Check the cache folder; NATIVE_SMOKE_CACHE moves it.") from error


def check_binary(platform: Platform, artifact: Artifact, facts: Facts) -> list[Check]:
    format_check = format_checks.check_format(platform.target, artifact, facts)
    checks = [format_check]
    keys = promises.promised(platform)
    if _is_systems_program(platform, facts):
        checks += format_checks.check_signature(artifact, facts) + format_checks.warn_of_graalvm_traps(facts)
        if needs_emulated_run(platform, facts):
            keys.remove("min_cpu")
        checks += [promises.check_promise(key, platform, facts) for key in keys]
    elif format_check.verdict == "fail":
        checks += [Check(key, "skipped", "the file is not this platform's program") for key in keys]
    else:
        checks += [promises.unverifiable(key, f"{artifact.binary.name} is no native program") for key in keys]
    return checks + promises.check_size(platform, facts)


def needs_emulated_run(platform: Platform, facts: Facts) -> bool:
    """Whether `min_cpu` is left to a run of the cases on that processor. Only Linux can be emulated."""
    if platform.min_cpu is None or facts.format != "ELF" or not _is_systems_program(platform, facts):
        return False
    return not promises.file_settles_cpu(platform.min_cpu, facts)


def _is_systems_program(platform: Platform, facts: Facts) -> bool:
    return facts.format == format_checks.FORMATS.get(platform.target.os) and not (
        facts.problem or facts.is_library
    )
