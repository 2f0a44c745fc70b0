#!/usr/bin/env python3
"""Tally the notes in a folder: stats.py [FOLDER], by default okf/issues."""

import sys
from collections import Counter
from pathlib import Path

WORKSPACE = Path(__file__).resolve().parent.parent


def frontmatter(note: Path) -> dict[str, str]:
    """Return the `key: value` lines between a note's opening pair of `---`."""
    lines = note.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    if lines[:1] != ["---"] or "---" not in lines[1:]:
        return {}
    pairs = (line.partition(":") for line in lines[1 : lines.index("---", 1)])
    return {key: value.strip() for key, _, value in pairs}


def main(folder: Path) -> None:
    # The agent picks the argument, and no gate checks what a script opens.
    if not folder.resolve().is_relative_to(WORKSPACE) or not folder.is_dir():
        sys.exit(f"{folder} is not a folder in this workspace")

    notes = [frontmatter(p) for p in folder.glob("*.md") if p.is_file() and not p.is_symlink()]
    print(f"{len(notes)} note(s) in {folder}/")
    for field in ("status", "type"):
        tally = Counter(note.get(field) or "unknown" for note in notes)
        counts = ", ".join(f"{value}={count}" for value, count in sorted(tally.items()))
        print(f"  by {field}: {counts or 'none'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "okf/issues"))
