import pytest

from harness.errors import SuiteError
from harness.pipeline import read_suite
from harness.suite.load import check_tripwire, meets_tripwire
from testkit.suites import HERE, RELEASE, REPORT, write_files

SUITE = RELEASE + REPORT


def refusal(folder, files):
    with pytest.raises(SuiteError) as caught:
        check_tripwire(read_suite(write_files(folder, files)))
    return f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("nmae = 'x'" + RELEASE, "nmae: unknown key Did you mean 'name'?"),
        (RELEASE + "min_glbc = '2'", f"platforms.{HERE}.min_glbc: unknown key Did you mean 'min_glibc'?"),
        (RELEASE + "[report]\nform = 'stdout'", "report.form: unknown key"),
        (RELEASE + "[report]\nfrom = 'out'", "report.from: 'out' is not one of"),
        (RELEASE + "[report]\nformat = 'ndjson'", "is not one of ['json', 'jsonl']"),
        (RELEASE + "[report]\noptional = ['lines']", "optional[0]: 'lines' is not one of"),
        (RELEASE + "[report]\nerrors = true", "report.errors: True is not of type 'string'"),
        (RELEASE + "reference = 'jvm'", "reference: unknown key Move it to the top"),
        (RELEASE + "max_size = '0.5'", "max_size: '0.5' is not a size"),
        (RELEASE + f"max_size = '{'9' * 400}'", "is not a size"),
        (RELEASE + "[run]\ntimeout = '30'", "run.timeout: '30' is not of type 'number'"),
        (RELEASE + "[run]\ntimeout = 0", "run.timeout"),
        (RELEASE + "[run]\nargs = ['a', 1]", "run.args[1]"),
        (RELEASE + "[run]\nmax_output = 'lots'", "run.max_output: 'lots' is not a size"),
        (RELEASE + "[run]\nvariants = ['crfl']", "Did you mean 'crlf'?"),
        (RELEASE + "min_glibc = 2.34", "min_glibc: 2.34 is not of type 'string'"),
        (RELEASE + "releases = '0.3'", "releases: '0.3' is not a filter"),
        (RELEASE + "min_cpu = 'pentium'", "min_cpu: there is no processor level"),
        (RELEASE + "[platforms.linux-amd64]\nasset = 'a'", "'linux-amd64' is not a platform"),
        (
            RELEASE + "[platforms.jvm]\nasset = 'a'\nstatic = true",
            "platforms.jvm.static: applies only to linux",
        ),
        (RELEASE + "[platforms.jvm]", "platforms.jvm: 'asset' is a required property"),
        ("reference = 'jvm'" + RELEASE, "reference: there is no platform 'jvm'"),
        ("cases = 'absent'" + RELEASE, "cases: there is no folder"),
        (RELEASE + "[environments.host]\nimage = 'a'", "reserved"),
        (RELEASE + "[environments.a]\nuser = 1", "environments.a: needs either image or cpu"),
        (RELEASE + "[environments.a]\ncpu = 'x86-64-v2'\nuser = 0", "environments.a.user: needs image"),
        (RELEASE + "[report]\nfindings = 'results'", "report.findings: 'results' is not a JSONPath query"),
        (RELEASE + "[report]\nseverity = '$.s'", "report.severity: needs the 'findings' query"),
        (RELEASE + "[report]\nschema = 'absent.json'", "report.schema: there is no file"),
        ("[release]\nsource = 'a'", "'platforms' is a required property"),
        ("[release", "is not valid TOML"),
        ("a = " + "[" * 5000, "is not valid TOML"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_wrong_suite_names_the_file_and_the_key(tmp_path, text, problem):
    message = refusal(tmp_path, {"smoke.toml": text})
    assert str(tmp_path / "smoke.toml") in message
    assert problem in message


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("exit_code = 1.0", "exit_code"),
        ("stdin = 2026-01-01", "stdin: datetime.date(2026, 1, 1) is not of type 'string'"),
        ("known_issue = 'x'", "known_issue: 'x' is not of type 'table'"),
        ("[[step]]\nmay_write = ['a']", "step[0].may_write: unknown key Move it to the top"),
        (f"stdout_matches = '{'(' * 3000}'", "is not a regular expression"),
        ('args = ["a", "\\u0000"]', "args[1]: '\\x00' does not match"),
        ('setup = [["\\u0000"]]', "setup[0][0]: '\\x00' does not match"),
        ('env = { A = "\\u0000" }', "env.A: '\\x00' does not match"),
        ("env = { 'A=B' = '' }\n[[step]]", "env: 'A=B' is not a variable's name"),
        (
            "[[step]]\n[[step]]\n[[step.finding]]\nseverity = 'high'",
            "step[1].finding[0].severity: there is no",
        ),
        (
            "[known_issue]\nreason = 'x'\ncheck = 'crash'\nvariants = ['crfl']",
            "known_issue.variants: there is no",
        ),
        ("[report]\nseverities = []", "report.severities: [] should be non-empty"),
        ("exitcode = 1", "exitcode: unknown key Did you mean 'exit_code'?"),
        (
            "[[finding]]\n[[finding]]\nsevrity = 'a'",
            "finding[1].sevrity: unknown key Did you mean 'severity'?",
        ),
        ("[[finding]]\nseverity = 'high'", "finding[0].severity: there is no severity 'high'"),
        ("[[finding]]\nat = ['a.py:0']", "lines count from 1"),
        ("[[finding]]\nwhere = { '$.[' = 1 }", "finding[0].where"),
        ("report = false\n[[finding]]", "finding[0]: needs the 'findings' query"),
        ("[report]\nline = false\n[[finding]]\nat = ['a.py:1']", "needs the 'line' query"),
        ("[report]\nfindings = false\n[[finding]]", "needs the 'findings' query"),
        ("[report]\nfindngs = false", "report.findngs: unknown key"),
        ("[report]\nfrom = 'file'", "needs {report}"),
        ("report = false\n[[expect]]\nquery = '$'\ncount = 1", "expect[0]: needs a report"),
        ("[[expect]]\nquery = '$'", "needs equals or count"),
        ("stdout_matches = '('", "not a regular expression"),
        ("stdout_file = 'absent.txt'", "there is no file"),
        ("platforms = ['linux']", "platforms: there is no platform 'linux'"),
        ("platforms = []", "platforms"),
        ("environments = ['hots']", "Did you mean 'host'?"),
        ("skip = { evidense = 'x' }", "Did you mean 'evidence'?"),
        ("skip = { evidence = '' }", "skip.evidence"),
        ("[known_issue]\nreason = 'x'", "would excuse any failure"),
        ("[known_issue]\nreason = 'x'\ncheck = 'crsh'", "Did you mean 'crash'?"),
        ("[surroundings]\nparent_folder = '..'", "surroundings.parent_folder"),
    ],
)
def test_a_wrong_case_names_the_file_and_the_key(tmp_path, text, problem):
    message = refusal(tmp_path, {"smoke.toml": SUITE, "one/case.toml": text})
    assert str(tmp_path / "one" / "case.toml") in message
    assert problem in message


def test_a_command_that_never_starts_the_binary_is_refused(tmp_path):
    files = {"smoke.toml": RELEASE + "[run]\ncommand = ['true']", "one/case.toml": ""}
    assert "would not run" in refusal(tmp_path, files)


def test_a_case_inside_a_group_is_refused_unless_another_suite_has_it(tmp_path):
    files = {"smoke.toml": SUITE, "one/case.toml": "", "group/inner/case.toml": ""}
    assert "too deep, so it would never run" in refusal(tmp_path, files)
    write_files(tmp_path, {"group/smoke.toml": SUITE})
    assert [case.name for case in read_suite(tmp_path).cases] == ["one"]


def test_a_repo_without_a_case_file_is_refused(tmp_path):
    assert "has repo/ but no case.toml" in refusal(tmp_path, {"smoke.toml": SUITE, "one/repo/a.py": ""})


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ("", "no case expects a finding,"),
        ("skip = { findings = 'x' }\n[[finding]]\nmin_locations = 2", "no case expects a finding,"),
        ("[[finding]]\nat = ['a.py:1']", "two different lines"),
        ("[[finding]]\nat = ['a.py:1', './a.py:1', 'a.py']", "two different lines"),
        ("[[finding]]\nat = ['a.py:1']\n[[finding]]\nat = ['a.py:2']", "two different lines"),
    ],
)
def test_the_tripwire_refuses_a_suite_that_would_have_passed_the_bugs(tmp_path, case, problem):
    assert problem in refusal(tmp_path, {"smoke.toml": SUITE, "one/case.toml": case})
    check_tripwire(read_suite(write_files(tmp_path, {"smoke.toml": SUITE + "tripwire = false"})))


@pytest.mark.parametrize("keys", ["at = ['a.py:1', 'a.py:2']", "at = ['a.py', 'b.py']", "min_locations = 2"])
def test_two_lines_satisfy_the_tripwire(tmp_path, keys):
    suite = read_suite(write_files(tmp_path, {"smoke.toml": SUITE, "one/case.toml": f"[[finding]]\n{keys}"}))
    assert meets_tripwire(suite, suite.cases)


FILES = {
    "smoke.toml": SUITE + 'schema = "s.json"\n',
    "s.json": '{"$ref": "t.json"}\n',
    "t.json": '{\n"type": "array"}\n',
    "one/case.toml": 'description = "é"\nstdin = """a\nb"""\n',
    "one/repo/a.py": "a\nb\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load_the_same(tmp_path, encoding):
    plain = read_suite(write_files(tmp_path / "plain", FILES))
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in FILES.items()}
    windows = read_suite(write_files(tmp_path / "windows", saved))
    assert (windows.table, windows.cases[0].table) == (plain.table, plain.cases[0].table)
    if encoding == "utf-8":  # a byte order mark changes a fixture, and git's line ends do not
        assert windows.sha256 == plain.sha256


@pytest.mark.parametrize("name", [*FILES, "one/repo/new.py", "two/case.toml"])
def test_the_hash_covers_every_file_of_the_suite(tmp_path, name):
    before = read_suite(write_files(tmp_path, FILES)).sha256
    assert read_suite(write_files(tmp_path, {"dist/tool": "x", "result.json": "x"})).sha256 == before
    assert read_suite(write_files(tmp_path, {name: FILES.get(name, "") + "\n"})).sha256 != before
