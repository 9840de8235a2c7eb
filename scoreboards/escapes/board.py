"""Scores as Markdown, for the terminal and docs/escapes.md."""

from collections import Counter

from scoreboards.escapes.trial import BASELINES

TARGET = 30
HEADING = (
    "| # | Kind, and a report of it | The broken release | Defect | native-smoke | Exit codes | Schema |\n"
    "|---|---|---|---|---|---|---|"
)


def row(score):
    kind = score.kind
    if score.caught_by:
        answer = f"given {score.caught_by.label}" if score.caught_by.label else "no set-up"
    else:
        answer = "**missed**: only a warning" if score.warned else "**missed**"
    baselines = [
        {True: "caught", False: "missed", None: "not run"}[score.baselines.get(b)] for b in BASELINES
    ]
    cells = [kind.number, f"{kind.name} ({kind.example})", kind.defect, kind.origin, answer, *baselines]
    return f"| {' | '.join(map(str, cells))} |"


def caught(scores):
    """A defect of which only the message was imitated does not count."""
    return [score for score in scores if score.caught_by and not score.kind.imitated]


def totals(scores):
    counted = caught(scores)
    unaided = sum(not score.caught_by.label for score in counted)
    origins = Counter(score.kind.origin for score in scores)
    compared = [score for score in scores if score.baselines]
    exit_codes, schema = (sum(score.baselines[name] for score in compared) for name in BASELINES)
    return (
        f"**{len(counted)} of {len(scores)} are caught:** {unaided} with no set-up, and "
        f"{len(counted) - unaided} given a promise, environment, case or baseline.\n"
        f"Real defects: {origins['real']}. Planted: {origins['planted']}. "
        f"Imitated, and so not counted: {origins['imitated']}.\n"
        f"Of the {len(compared)} that run on Linux x64, native-smoke catches {len(caught(compared))}, "
        f"exit codes alone {exit_codes}, and pytest with a strict schema {schema}."
    )
