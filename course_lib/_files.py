"""Saves a file that a user would be sorry to lose."""

from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """Write all of `text` or leave the old file, whatever interrupts."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text, encoding="utf-8", newline="\n")
    partial.replace(path)
