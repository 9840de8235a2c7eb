"""An audit of a jar, of a jar and its image, or of a suite's native files. It runs none of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.files import hash_file
from harness.graalvm.classpath import ClassPath, open_class_path, project_of
from harness.graalvm.gap import Gap, advise, describe, entries_for
from harness.graalvm.image import NativeImage, read_image
from harness.graalvm.metadata import FIRST_MODERN_JAVA, NativeBuild, save_entries
from harness.graalvm.pairing import differences
from harness.graalvm.rules import find_gaps
from harness.result import ArtifactResult, Check, Result, Verdict, recorded_in, verdict_of
from harness.suite.load import Suite
from harness.suite.model import AuditTable, Waiver
from harness.text import count, some
from harness.versions import in_releases


class Settings(NamedTuple):
    metadata: Sequence[Path] = ()
    packages: Sequence[str] = ()
    java: int | None = None  # the JDK that GraalVM is for, where no image says
    save: Path | None = None


class _Audited(NamedTuple):
    record: ArtifactResult
    gaps: list[Gap] | None = None  # None if there is no verdict
    form: int = 0  # of its entries
    notes: Sequence[Check] = ()


def audit_files(class_path: Sequence[Path], binary: Path | None, settings: Settings) -> Result:
    subject = binary or class_path[0]
    result = Result.begin("audit", subject.resolve().name, "", str(class_path[0]))
    checks: list[Check] = []
    with recorded_in(checks, "audit"), open_class_path(class_path, settings.packages) as path:
        record = ArtifactResult(platform="native" if binary else "jvm", asset=result.suite, checks=())
        if subject.is_file():
            record = structs.replace(record, sha256=hash_file(subject), size=subject.stat().st_size)
        audited = _audit(record, path, binary, settings)
        records, checks[:] = _verdicts([audited], [])
        result = result.changed(artifacts=tuple(records))
        checks += _save([audited], settings.save)
    return result.plus(*checks)


def audit_release(
    suite: Suite,
    tag: str | None,
    jar: Path,
    images: Sequence[tuple[ArtifactResult, Path | None]],
    settings: Settings,
) -> tuple[list[ArtifactResult], list[Check]]:
    """An entry for each native file, and a check for each cause. A file that is None could not be had."""
    table = suite.table.audit or AuditTable()
    audits = []
    with open_class_path([jar], settings.packages or table.packages) as path:
        for record, image in images:
            errors: list[Check] = []
            with recorded_in(errors, "audit"):
                audits.append(_audit(record, path, image, settings) if image else _Audited(record))
            if errors:
                audits.append(_Audited(record.plus(*errors)))
    waivers = [waiver for waiver in table.waive if in_releases(waiver.releases, tag)]
    records, checks = _verdicts(audits, waivers)
    if not settings.metadata:
        natives = [platform.name for platform in suite.platforms_of(tag) if platform.name != "jvm"]
        checks += _idle_waivers(waivers, audits, natives)
    return records, checks + _save(audits, settings.save)


def _audit(record: ArtifactResult, path: ClassPath, binary: Path | None, settings: Settings) -> _Audited:
    image = _image_of(path, binary) if binary else None
    build = NativeBuild(path, image, settings.metadata, settings.java)
    gaps: list[Gap] = []
    left: list[Gap] = []
    for gap in find_gaps(build):
        if gap.owner in path.application or (image and gap.certain):
            gaps.append(gap)
        else:
            left.append(gap)
    facts: dict[str, Any] = {"missing": [_stored(gap, build) for gap in gaps]}
    facts["in_libraries"] = [_stored(gap, build) for gap in left]
    if image:
        facts["image"] = image.counts()
        seen = ", ".join(f"{number:,} {what}" for what, number in facts["image"].items())
    else:
        projects = some(sorted({project_of(name) or "the unnamed package" for name in path.application}), 3)
        classes = count(len(path.application), "class", "classes")
        seen = f"{classes} in {projects}, and {count(len(build.files_read), 'metadata file')}"
    record = structs.replace(record, facts=facts).plus(Check("read", "pass", seen))
    return _Audited(record, gaps, build.form, _notes(build, settings, gaps, left))


def _image_of(path: ClassPath, binary: Path) -> NativeImage:
    try:
        image = read_image(binary)
    except SuiteError as error:  # in a suite, the other files still get their verdicts
        raise NoVerdict(error.message, error.hint) from None
    if difference := next(differences(path, image), None):
        raise NoVerdict(
            f"{path.name} and {binary.name} are of different builds: {difference}",
            "Give the whole class path that this image was built from.",
        )
    return image


def _stored(gap: Gap, build: NativeBuild) -> dict[str, Any]:
    places = entries_for([gap], build.form)
    entries = [{"file": file, "under": keys, "add": items} for (file, *keys), items in places.items()]
    return {
        "rule": gap.rule,
        "name": gap.name,
        "certain": gap.certain,
        "chain": gap.chain,
        "entries": entries,
    }


def _notes(build: NativeBuild, settings: Settings, gaps: list[Gap], left: list[Gap]) -> list[Check]:
    """What the verdict leaves out, or takes on trust."""
    notes = []
    if left:
        projects = some(sorted({project_of(gap.owner) for gap in left}), 4)
        message = f"{count(len(left), 'finding')} in {projects}: not judged, and listed by --json"
        notes.append(Check("libraries", "skipped", message))
    if build.image and build.files_read:
        notes.append(Check("metadata", "skipped", "--metadata counts as if the image had been built with it"))
    if build.strays and not settings.metadata:
        message = f"counted, though GraalVM does not look there by itself: {some(build.strays, 2)}"
        hint = "Unless a flag of your build names them, move them under META-INF/native-image/."
        notes.append(Check("metadata", "warn", message, hint))
    if gaps and not build.image and build.unseen:
        message = f"{some(build.unseen, 2)} may add metadata, so only an audit of the image can be certain"
        notes.append(Check("metadata", "skipped", message))
    if gaps and not build.image and not build.files_read:
        message = "the jar has none that this GraalVM reads; if it is kept elsewhere, give --metadata DIR"
        notes.append(Check("metadata", "skipped", message))
        if not build.java:
            message = (
                f"the entries are for GraalVM for JDK {FIRST_MODERN_JAVA} or later; else give --graalvm 21"
            )
            notes.append(Check("form", "skipped", message))
    return notes


def _waives(waiver: Waiver, gap: Gap, platform: str) -> bool:
    is_named = gap.name == waiver.missing or fnmatchcase(gap.name, waiver.missing)
    return is_named and platform in (waiver.platforms or [platform])


def _verdicts(audits: list[_Audited], waivers: list[Waiver]) -> tuple[list[ArtifactResult], list[Check]]:
    """Each file's entry says how it came out. A cause is told once, for all the files that share it."""
    records = []
    platforms: dict[Check, list[str]] = {}
    for audited in audits:
        found = _checks_of(audited, waivers)
        for check in found:
            platforms.setdefault(check, []).append(audited.record.platform)
        if audited.gaps is None:
            records.append(audited.record)
        elif found:
            worst = verdict_of(found)
            rules = dict.fromkeys(check.check for check in found if check.verdict == worst)
            records.append(audited.record.plus(Check("audit", worst, f"see {', '.join(rules)}")))
        else:
            records.append(audited.record.plus(Check("audit", "pass", "nothing was found missing")))
    checks = []
    for check, names in sorted(
        platforms.items(), key=lambda item: ["fail", "known", "warn"].index(item[0].verdict)
    ):
        where = f"\nIn {', '.join(names)}." if len(names) < len(audits) else ""
        checks.append(structs.replace(check, message=check.message + where))
    for audited in audits:
        checks += [note for note in audited.notes if note not in checks]
    return records, checks


def _checks_of(audited: _Audited, waivers: list[Waiver]) -> list[Check]:
    groups: dict[tuple[Verdict, str, str], list[Gap]] = {}
    for gap in audited.gaps or []:
        reasons = [waiver.reason for waiver in waivers if _waives(waiver, gap, audited.record.platform)]
        verdict: Verdict = "fail" if gap.certain else "warn"
        groups.setdefault(
            ("known", gap.cause, reasons[0]) if reasons else (verdict, gap.cause, ""), []
        ).append(gap)
    checks = []
    for (verdict, _, reason), gaps in groups.items():
        if reason:
            checks.append(Check(gaps[0].rule, verdict, some([gap.name for gap in gaps]), f"Waived: {reason}"))
        else:
            checks.append(Check(gaps[0].rule, verdict, describe(gaps), advise(gaps, audited.form)))
    return checks


def _idle_waivers(waivers: list[Waiver], audits: list[_Audited], natives: list[str]) -> Iterable[Check]:
    """A waiver is idle only if every file that it is for has been audited."""
    gaps = {audited.record.platform: audited.gaps for audited in audits if audited.gaps is not None}
    for waiver in waivers:
        names = [name for name in natives if name in (waiver.platforms or natives)]
        if not names or any(name not in gaps for name in names):
            continue
        matches = []
        for name in names:
            matches += [gap for gap in gaps[name] if _waives(waiver, gap, name)]
        if not matches:
            hint = "If that is mended, take the waiver out or limit it with `releases`."
            yield Check("waiver", "error", f"the waiver for {waiver.missing} matches nothing", hint)


def _save(audits: list[_Audited], folder: Path | None) -> list[Check]:
    if folder is None:
        return []
    places: defaultdict[tuple[str, ...], list[Any]] = defaultdict(list)
    for audited in audits:
        for place, items in entries_for(audited.gaps or [], audited.form).items():
            places[place] += [item for item in items if item not in places[place]]
    checks: list[Check] = []
    with recorded_in(checks, "saved"):
        folder.mkdir(parents=True, exist_ok=True)
        files = ", ".join(map(str, save_entries(folder, places)))
        entries = count(sum(map(len, places.values())), "entry", "entries")
        message = f"{entries} in {files}" if files else "nothing to add"
        checks.append(Check("saved", "pass", message))
    return checks
