"""Whether a set of cases would satisfy the tripwire, waived or not."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.tripwire import check_tripwire


def is_waived(suite: Suite) -> bool:
    return suite.report is not None and not suite.report.tripwire


def meets_tripwire(suite: Suite, cases: Sequence[Case]) -> bool:
    report = suite.report and replace(suite.report, tripwire=True)
    try:
        check_tripwire(replace(suite, report=report, cases=tuple(cases)))
    except SuiteError:
        return False
    return True
