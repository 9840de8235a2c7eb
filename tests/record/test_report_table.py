import json

import jsonschema
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.judge.outcome import Observation
from harness.judge.report_checks import check_evidence
from harness.record.infer.findings import spec_of
from harness.record.infer.report_table import infer_report, sample_of
from harness.suite.report import ReportSpec
from harness.tree import Entry

NAMES = ["results", "evidence", "file", "line", "level", "snippet", "rule", "a.py", "it's", "Key", "", "é"]
SCALARS = [None, True, 0, 1, 1.5, "", "a.py", "b.py", "info", "value = 1", "1", "²", "Plain"]
VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=5),
    max_leaves=6,
)
REPORTS = st.lists(st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=6), max_size=3)


@settings(max_examples=50)
@given(REPORTS | st.dictionaries(st.sampled_from(NAMES), REPORTS, max_size=2))
@example({"a.py": {"extra": "text"}, "results": []})
@example(["text", {"errors": [{"rule": "a", "level": "error"}]}])
@example([{"results": [{"file": "a.py", "line": 1}]}, {"results": {"total": "none"}}])
@example([{"file": path, "line": 1, "snippet": "value = 1"} for path in ("a.py", "")])
def test_what_is_inferred_holds_of_the_sample(document):
    files = {"a.py": Entry(b"value = 1\n")}
    seen = Observation(command=(), exit_code=0, stdout=json.dumps(document).encode(), before=files, repo="/r")
    sample = sample_of(ReportSpec(), seen)
    keys, schema = infer_report([sample, sample], None)
    jsonschema.validate(document, schema)
    assert "volatile" not in keys
    if "line" in keys:
        assert check_evidence(sample.through(spec_of(keys))).verdict != "fail"
