"""`python -m schemas.generate` rewrites the schemas of native-smoke's own files from its types."""

import json

import msgspec

from harness.judge.registry import RULE_OF
from harness.result import FORMAT, Result
from harness.suite.model import CaseFile, SuiteFile
from harness.suite.variants import VARIANTS
from testkit.command import ROOT


def generate():
    schemas = {"smoke": _schema(SuiteFile), "case": _schema(CaseFile), "result": _schema(Result)}
    suite, case = schemas["smoke"]["$defs"], schemas["case"]["$defs"]
    for table in (suite["RunTable"], case["CaseFile"], case["KnownIssue"]):
        table["properties"]["variants"]["anyOf"][0]["items"] = {"enum": list(VARIANTS)}
    for table in (case["CaseFile"], case["StepTable"]):
        table["properties"]["skip"]["propertyNames"] = {"enum": list(RULE_OF)}
    schemas["result"]["$defs"]["Result"]["properties"]["format"] = {"const": FORMAT}
    return {
        ROOT / "schemas" / f"{name}.schema.json": json.dumps(schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }


def _schema(table):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(table)}


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text)
