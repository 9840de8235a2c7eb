"""The audit beside real Jackson and Gson, on generated classes.

For each class and job, the library runs on a JVM where reflection sees only a set of members. The audit gets
a jar whose metadata registers that set. It must not pass a set that changes the result, nor fail one that
leaves it the same.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

from harness.graalvm.audit import Settings, audit_files
from testkit.command import ROOT
from testkit.java import jdk, library
from testkit.oracle.classes import Case

LIBRARIES = ["jackson-databind", "jackson-core", "jackson-annotations", "gson"]
WRITE, READ = "(({root}) value)", "(args[0], {root}.class)"
JACKSON, GSON = "new ObjectMapper()", "new GsonBuilder()"
FIELDS = ".setVisibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY)"
# The mapper of each job, and what it is asked. The last two are configured, so the audit may have to warn.
JOBS = {
    "Jackson writes": (JACKSON, "writeValueAsString" + WRITE),
    "Jackson reads": (JACKSON, "readValue" + READ),
    "Gson writes": (f"{GSON}.create()", "toJson" + WRITE),
    "Gson reads": (f"{GSON}.create()", "fromJson" + READ),
    "Jackson writes all fields": (JACKSON + FIELDS, "writeValueAsString" + WRITE),
    "Gson writes by @Expose": (f"{GSON}.excludeFieldsWithoutExposeAnnotation().create()", "toJson" + WRITE),
}
USUAL = list(JOBS)[:4]
MAIN = """package dev.cases;
import com.fasterxml.jackson.annotation.*;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.gson.GsonBuilder;
public class {name} {{
    static Object value;
    public static void main(String[] args) throws Exception {{
        var mapper = {mapper};
        {calls}
    }}
}}
"""
# By what the set does to the library, and the audit's verdict.
GRADES = {
    ("same", "pass"): "exact",
    ("differs", "fail"): "exact",
    ("refuses more", "fail"): "exact",
    ("differs", "warn"): "due warning",
    ("refuses more", "warn"): "due warning",
    ("same", "warn"): "idle warning",
    ("same", "fail"): "false alarm",
    ("differs", "pass"): "false green",
    ("refuses more", "pass"): "false green",
}


def jobs_of(index):
    return list(JOBS) if index % 5 == 0 else USUAL


def main_class(job):
    return f"Main{list(JOBS).index(job)}"


def ask_the_libraries(cases, trials, class_path, folder):
    """For each job and case, sets of members with their outcomes. It takes one javac and one JVM."""
    sources = {f"{case.name}/Case.java": case.source for case in cases}
    for job, (mapper, call) in JOBS.items():
        roots = [f"dev.cases.{case.name}.Case.Root" for at, case in enumerate(cases) if job in jobs_of(at)]
        calls = "\n".join(f"mapper.{call.format(root=root)};" for root in roots)
        sources[f"{main_class(job)}.java"] = MAIN.format(name=main_class(job), mapper=mapper, calls=calls)
    for name, text in sources.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    options = [*(f"-J{flag}" for flag in quick), "-proc:none", "-nowarn", "-cp", class_path, "-d", "classes"]
    own = sorted((ROOT / "testkit/oracle").glob("*.java"))
    ran = subprocess.run(
        [jdk() / "javac", *options, *own, *sources], cwd=folder, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr

    questions = [
        {"name": case.name, "seed": at, "trials": trials, "jobs": jobs_of(at), "inputs": case.inputs}
        for at, case in enumerate(cases)
    ]
    options = [
        *quick,
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "-cp",
        f"classes{os.pathsep}{class_path}",
    ]
    command = [jdk() / "java", *options, "dev.cases.Oracle"]
    lines = subprocess.check_output(command, cwd=folder, input=json.dumps(questions), text=True)
    answers = defaultdict(dict)
    for name, job, sets in map(json.loads, lines.splitlines()):
        if sets:
            answers[job][name] = sets
    return answers


def entries_of(members):
    """A member is its class, its name and its parameters. A class alone stands for `unsafeAllocated`."""
    entries = {}
    for owner, *member in members:
        entry = entries.setdefault(owner, {"name": owner, "fields": [], "methods": []})
        match member:
            case []:
                entry["unsafeAllocated"] = True
            case [name]:
                entry["fields"].append({"name": name})
            case [name, parameters]:
                entry["methods"].append({"name": name, "parameterTypes": parameters})
    return list(entries.values())


def ask_the_audit(job, members, classes, folder):
    """The verdict on each case that has a finding."""
    with zipfile.ZipFile(folder / "app.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Main-Class: dev.cases.{main_class(job)}\n")
        jar.writestr("META-INF/native-image/a/b/reflect-config.json", json.dumps(entries_of(members)))
        for name, content in classes.items():
            jar.writestr(name, content)
    verdicts = {}
    (audited,) = audit_files([folder / "app.jar"], None, Settings()).artifacts
    for gap in audited.facts["missing"]:
        name = gap["name"].split(".")[2]
        if gap["rule"] == "serializer" and verdicts.get(name) != "fail":
            verdicts[name] = "fail" if gap["certain"] else "warn"
    return verdicts


def grade(answers, folder, class_path):
    """For each job and case, the grade of each set. The first is all members, and the second the fewest."""
    built = folder / "classes"
    compiled = {path.relative_to(built).as_posix(): path.read_bytes() for path in built.rglob("*.class")}
    grades = defaultdict(lambda: defaultdict(list))
    for job, cases in answers.items():
        wanted = {*cases, "Parts", main_class(job)}
        classes = {name: compiled[name] for name in sorted(compiled) if top_of(name) in wanted}
        classes |= telling_class(class_path)
        for sets in zip(*cases.values(), strict=True):
            verdicts = ask_the_audit(job, [one for members, _ in sets for one in members], classes, folder)
            for name, (_, outcome) in zip(cases, sets, strict=True):
                grades[job][name].append(GRADES[outcome, verdicts.get(name, "pass")])
    return grades


def telling_class(class_path):
    """The audit tells Jackson's version by this. All of the library would take long to read."""
    classes = {}
    for path in filter(None, class_path.split(os.pathsep)):
        with zipfile.ZipFile(path) as jar:
            classes |= {
                name: jar.read(name)
                for name in jar.namelist()
                if name.endswith("/POJOPropertiesCollector.class")
            }
    return classes


def top_of(path):
    return path.split("/")[2].removesuffix(".class").partition("$")[0]


def disagreements(answers, grades):
    for job, cases in grades.items():
        for name, marks in cases.items():
            for at, mark in enumerate(marks):
                if mark.startswith("false"):
                    everything, members = answers[job][name][0][0], answers[job][name][at][0]
                    hidden = [one for one in everything if one not in members]
                    word, shown = ("only", members) if len(members) < len(hidden) else ("all but", hidden)
                    names = sorted(".".join([one[0].partition("$")[2], *one[1:2]]) for one in shown)
                    yield f"{mark}: {job} {name} with {word} {', '.join(names) or 'nothing'}"
                    break


def shortfalls(answers, grades, classes):
    """To agree means little if the classes are refused, hiding does nothing, or the audit only warns."""
    for job in USUAL:
        marks = [mark for one in grades[job].values() for mark in one]
        outcomes = [outcome for sets in answers[job].values() for _, outcome in sets]
        broken = [mark for mark, outcome in zip(marks, outcomes, strict=True) if outcome != "same"]
        if len(grades[job]) < classes * 2 / 3:
            yield f"{job}: the library refused over a third of the classes"
        elif len(broken) < 0.1 * len(marks):
            yield f"{job}: under 10% of the sets change the result"
        elif min(some.count("exact") / len(some) for some in (marks, broken)) < 0.85:
            yield f"{job}: the audit is exact on under 85% of all sets, or of those that change the result"


def measure(folder, seed, classes, trials, class_path=None):
    cases = [Case(f"c{number}", f"{seed} {number}") for number in range(classes)]
    class_path = class_path or os.pathsep.join(str(library(name)) for name in LIBRARIES)
    answers = ask_the_libraries(cases, trials, class_path, folder)
    return answers, grade(answers, folder, class_path)


def show(grades):
    kinds = ["exact", "due warning", "idle warning", "false green", "false alarm"]
    print(f"{'':26}", *(f"{title:>12}" for title in ["classes", "ever warned", "sets", *kinds]))
    for job, cases in grades.items():
        tally = Counter(mark for marks in cases.values() for mark in marks)
        warned = sum(any("warning" in mark for mark in marks) for marks in cases.values())
        numbers = [len(cases), warned, tally.total(), *(tally[kind] for kind in kinds)]
        print(f"{job:26}", *(f"{number:12}" for number in numbers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--classes", type=int, default=650, help="a library refuses some of them")
    parser.add_argument("--sets", type=int, default=10, help="of members, for each class and job")
    parser.add_argument("--class-path", help="other versions of Jackson and Gson")
    parser.add_argument("--keep", type=Path, help="a new folder for the sources")
    given = parser.parse_args()
    gc.set_threshold(100_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        answers, grades = measure(folder, given.seed, given.classes, given.sets, given.class_path)
    problems = [*disagreements(answers, grades), *shortfalls(answers, grades, given.classes)]
    print(*problems, sep="\n")
    show(grades)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
