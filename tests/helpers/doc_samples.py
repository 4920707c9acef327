"""Extract the code samples of the manual."""

import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
)


def list_samples(page):
    """Return the language and the text of each fenced block of `page`."""
    tokens = MarkdownIt().parse((ROOT / page).read_text("utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def list_code_blocks(page, language):
    return [text for info, text in list_samples(page) if info == language]


def split_commands(script):
    """Return the words of each line of `script`, without comments."""
    lines = script.replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]
