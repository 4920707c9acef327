"""Escape text for LaTeX, and estimate its typeset width."""

import re
import unicodedata

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{
        character: f"{{{character}}}" for character in "[]*"
    },  # else read as arguments of the previous row's end
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "–": "--",
}
_GREEK = dict(
    zip(
        "αβγδεζηθκλμνξπρστφχψω",
        "alpha beta gamma delta varepsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau "  # noqa: SIM905
        "phi chi psi omega".split(),
        strict=True,
    )
)
# Upper bounds for Computer Modern at 7 points, in ems. Larger sizes are narrower per em.
_CHARACTER_WIDTHS = {
    character: width
    for characters, width in (
        ("ijl.,:;!'[]|", 0.33),
        ("f- ", 0.39),
        ("rstI()", 0.46),
        ("cez", 0.51),
        ("0123456789ago/*$–J", 0.59),
        ("bdhknpquvxyS_?", 0.64),
        ("BEFLPTZCw", 0.82),
        ("ADGHKNOQRUVXY&+=@−×±≥≤<>", 0.9),
    )
    for character in characters
}
_MAX_CHARACTER_WIDTH = 1.16
_CODE_POINT_WIDTH = 6.0  # of (U+XXXX)


def estimate_width(text: str) -> float:
    """Return an upper bound on the width of `text` in regular type, in ems."""
    return sum(
        _CHARACTER_WIDTHS.get(character)
        or (
            _CODE_POINT_WIDTH
            if _escape_character(character).startswith("(U+")
            else _MAX_CHARACTER_WIDTH
        )
        for character in unicodedata.normalize("NFKC", text)
    )


def escape_latex(text: str) -> str:
    """Return LaTeX that prints `text` on one line, under pdflatex without any package."""
    text = unicodedata.normalize("NFKC", " ".join(text.split()))
    return "-{}".join("".join(map(_escape_character, part)) for part in re.split("-(?=-)", text))


def _escape_character(character: str) -> str:
    """Escape one character. One without a glyph would stop pdflatex, so it becomes (U+XXXX)."""
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    if character in _GREEK:
        return f"$\\{_GREEK[character]}$"
    parts = unicodedata.normalize("NFD", character)
    has_glyph = character < "ſ" and re.fullmatch(
        "[ -~ßæøÆØ][\u0300-\u0303\u0308\u030a\u0327]?", parts
    )
    return character if has_glyph else f"(U+{ord(character):04X})"
