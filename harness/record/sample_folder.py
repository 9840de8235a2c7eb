"""A user's folder as a fixture. A suite gets committed, so what git keeps private is left out."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import NoVerdict
from harness.paths import name_below, paths_in
from harness.redaction import without_credentials
from harness.text import decoded
from harness.tree import FOLDER, Entry, Tree, read_tree

MAX_GIT_BYTES = 5_000_000
_NO_FIXTURE = (".git", ".hg", ".svn", ".nox")
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
_HISTORY = r"HEAD|index|sharedindex\.\w+|packed-refs|shallow|(?:refs|reftable)(?:/(?!stash$).*)?"
_HARMLESS_SETTING = (
    r"(core|extensions|user|init|(?:remote|branch)\.[\w./-]+)\."
    r"(repositoryformatversion|filemode|bare|ignorecase|symlinks|autocrlf|eol|precomposeunicode"
    r"|objectformat|refstorage|name|email|defaultbranch|url|fetch|remote|merge)\n([^\n\"\\]*)"
)


class Sample(NamedTuple):
    files: dict[str, Entry]
    ignored: list[str]  # what was left out, since git ignores it


def read_sample(folder: Path, args: Sequence[str] = (), leave_out: Collection[Path] = ()) -> Sample:
    """Without its `.git`. What `args` name is kept even if git ignores it."""
    root = folder.resolve()
    named = _named_in(root, args)
    ignored = _ignored_in(root) - named
    inside = [path.resolve() for path in leave_out if root in path.resolve().parents]
    own = {path.relative_to(root).as_posix() for path in inside}
    files = read_tree(folder, _NO_FIXTURE, skip=ignored | own)
    for name in named:  # it may lie in an ignored folder
        path = root / name
        if name not in files and not ignored.isdisjoint(parent.as_posix() for parent in Path(name).parents):
            if path.is_dir():
                files |= {f"{name}/{inner}": entry for inner, entry in read_sample(path).files.items()}
            elif path.is_file():
                files[name] = read_file(path)
    return Sample(
        {name: entry for name, entry in files.items() if entry.kind != "special"}, sorted(ignored - own)
    )


def _named_in(root: Path, args: Sequence[str]) -> set[str]:
    """A path counts from the sample, or else from the current folder."""
    named = set()
    for value in filter(None, paths_in(args)):
        for path in (root / value.removeprefix("{repo}/"), Path(value)):
            if os.path.lexists(path) and (name := name_below(root, path)):
                named.add(name)
                break
    return named


def read_file(path: Path) -> Entry:
    return Entry(path.read_bytes(), "file", os.name != "nt" and bool(path.stat().st_mode & 0o100))


def ignored_by_git(folder: Path) -> list[str]:
    """The files that `git add` would leave out. None outside a repository."""
    return _names(_git(folder, *_LIST_IGNORED))


def _ignored_in(root: Path) -> set[str]:
    """git does not look into a nested repository, so each is asked for itself."""
    ignored: set[str] = set()
    for top, folders, files in os.walk(root):
        prefix = "" if Path(top) == root else f"{Path(top).relative_to(root).as_posix()}/"
        if not prefix or ".git" in folders + files:
            ignored.update(prefix + name.rstrip("/") for name in _ask_for_ignored(Path(top)))
        folders[:] = [name for name in folders if name not in _NO_FIXTURE and prefix + name not in ignored]
    return ignored


def _ask_for_ignored(folder: Path) -> list[str]:
    is_ignored = _git(folder, "check-ignore", "-q", f"../{folder.name}") is not None
    listed = None if is_ignored else _git(folder, *_LIST_IGNORED, "--directory")
    if listed is None:  # it is in no repository, or is ignored as a whole: the rules count for what is in it
        above = [parent / ".gitignore" for parent in reversed(folder.parents)] if is_ignored else []
        rules = [
            f"--exclude-from={file}"
            for file in above
            if file.is_file() and b"*" not in file.read_bytes().split()
        ]
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--bare", empty)
            listed = _git(
                folder, f"--git-dir={empty}", "--work-tree=.", *_LIST_IGNORED, "--directory", *rules
            )
    if listed is None and any(folder.rglob(".gitignore")):
        raise NoVerdict(f"it takes git to tell which files of {folder} are ignored", "Install git.")
    return _names(listed)


def _names(listed: bytes | None) -> list[str]:
    return os.fsdecode(listed or b"").split("\0")[:-1]


def _git(folder: Path, *words: str, stdin: bytes = b"") -> bytes | None:
    """None if it fails, or there is no git. In a hook, GIT_DIR and its kind would name another repository."""
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in local}
    try:
        done = subprocess.run(
            ["git", *words], cwd=folder, env=env, input=stdin, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout


def keeps_history(folder: Path) -> bool:
    """False for a `.git` that is large, or that points elsewhere as a worktree's does."""
    size = 0
    for path in (folder / ".git").rglob("*"):
        size += path.lstat().st_size
        if size > MAX_GIT_BYTES:
            return False
    return not (folder / ".git").is_file()


def read_repository(folder: Path) -> Tree:
    """Its `.git`, if any. An empty one stands in for one that cannot be kept, as many tools seek the root."""
    git = folder.absolute() / ".git"
    if not git.exists():
        return {}
    tree = {"HEAD": Entry(b"ref: refs/heads/main\n"), "objects": FOLDER, "refs": FOLDER}
    if keeps_history(folder):
        tree |= {name: entry for name, entry in read_tree(git).items() if re.fullmatch(_HISTORY, name)}
        tree |= _reachable_objects(git)
        if packed := tree.get("packed-refs"):
            tree["packed-refs"] = Entry(re.sub(rb"(?m)^\w+ refs/stash\n", b"", packed.data))
        if config := _harmless_config(git):
            tree["config"] = Entry(config.encode())
    return {".git": FOLDER} | {f".git/{name}": entry for name, entry in tree.items()}


def _reachable_objects(git: Path) -> Tree:
    """A stash, or a file that was added and taken back, was never meant to be pushed."""
    here = f"--git-dir={git}"
    wanted = _git(git, here, "rev-list", "--objects", "--exclude=refs/stash", "--all", "--indexed-objects")
    with tempfile.TemporaryDirectory() as holder:
        # Given a file's name, git would write the pack in the user's repository and then move it.
        if pack := wanted and _git(git, here, "pack-objects", "-q", "--stdout", stdin=wanted):
            file = Path(holder, "pack-history.pack")
            file.write_bytes(pack)
            _git(git, here, "index-pack", str(file))
        return {f"objects/pack/{name}": entry for name, entry in read_tree(holder).items()}


def _harmless_config(git: Path) -> str:
    lines = []
    for setting in decoded(_git(git, "config", "--file=config", "--list", "-z") or b"").split("\0"):
        if found := re.fullmatch(_HARMLESS_SETTING, setting):
            section, _, name = found[1].partition(".")
            lines.append(f'[{section} "{name}"]' if name else f"[{section}]")
            lines.append(f'\t{found[2]} = "{without_credentials(found[3])}"')
    return "".join(f"{line}\n" for line in lines)
