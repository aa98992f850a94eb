"""Reads the manual's Markdown: fenced blocks with their marks, links and headings."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PATTERNS = ("*.md", "docs/**/*.md", "core/*.md", "plugins/*/*.md", "examples/*/*.md")
PAGES = sorted(path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern))

_MARK = re.compile(r"<!-- (?:file: (?P<file>\S+)|not run(?: `(?P<start>[^`]+)`)?: (?P<reason>\S.*)) -->")


@dataclass
class Block:
    place: str
    language: str
    text: str
    file: str | None = None
    """Where a reader would save it."""
    not_run: dict[str, str] = field(default_factory=dict)
    """Reasons, by how a command starts. The empty start stands for the whole block."""


def _tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def blocks(path):
    found, marks = [], []
    for token in _tokens(path):
        if token.type == "html_block" and token.content.startswith("<!--"):
            marks.append(_MARK.fullmatch(token.content.strip()))
            assert marks[-1], f"{path}:{token.map[0] + 1}: a comment should be a mark; see docs/contributing.md"
        elif token.type == "fence":
            block = Block(f"{path}:{token.map[0] + 1}", token.info, token.content)
            block.file = next((mark["file"] for mark in marks if mark["file"]), None)
            block.not_run = {mark["start"] or "": mark["reason"] for mark in marks if mark["reason"]}
            found.append(block)
            marks = []
        else:
            assert not marks, f"{path}: {marks[0][0]} should stand just above a fenced block"
    return found


@cache
def anchors(path):
    """The headings, as GitHub names them."""
    tokens, seen, names = _tokens(path), Counter(), set()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in tokens[index + 1].children)
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            names.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return names


def links(path):
    """The relative links and images, each as the file that it leads to, its anchor and its text."""
    for token in _tokens(path):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and not re.match(r"[a-z]+:", target):
                file, _, anchor = target.partition("#")
                yield (path.parent / file).resolve() if file else path, anchor, target


def broken_links(path):
    return [text for file, anchor, text in links(path) if not file.exists() or (anchor and anchor not in anchors(file))]
