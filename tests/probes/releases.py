"""Two releases of one script, which differ in the branches that a test gives them."""

from testkit.command import smoke_json
from testkit.suites import write_files

HELP = """Usage: tool [OPTIONS] FILE

Options:
  --fast           Hurry
  --tidy           Neatly
  --wide           Broadly
  --format <FORM>  How to print [possible values: text, json]
"""
TOOL = """#!/bin/sh
for last; do :; done
case " $* " in
{branches}
" --version ") echo "tool 1.0";;
*" --help ") cat <<'END'
{help}
END
;;
*json*) echo '[{{"file": "a.txt", "line": 1}}]';;
*) echo "$last:1: $(head -c 9 "$last")";;
esac
"""
SAMPLE = ["--repo", "sample", "--", "a.txt"]


def panic(message="boom", place="src/a.rs:9:1"):
    return f"""printf "thread 'main' panicked at {place}:\\n{message}\\n" >&2; exit 101"""


def release(folder, branches="", help_text=HELP):
    path = write_files(folder, {"tool": TOOL.format(branches=branches, help=help_text).encode()}) / "tool"
    path.chmod(0o755)
    return path


def compared(command, new, old="", *flags, help_text=HELP, old_help=None, call=SAMPLE):
    """With `old` None, there is no previous release."""
    release("new", new, help_text)
    release("old", f"# old\n{old or ''}", old_help or help_text)
    return smoke_json(command, "new/tool", "--against", "none" if old is None else "old/tool", *flags, *call)
