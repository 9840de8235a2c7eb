"""The tables of docs/escapes.md are written by the runs that they report."""

import re

from testkit.command import ROOT

PAGE = ROOT / "docs" / "escapes.md"


def write_part(name, lines):
    between_marks = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    text = "\n".join([*lines, ""])
    PAGE.write_text(re.sub(between_marks, lambda _: text, PAGE.read_text(), count=1))
