"""Measure and wrap labels, so that a figure's layout is known before it is drawn. Lengths are in points."""

import re
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.textpath import text_to_path

FONT_SIZE = 9.0
LINE_HEIGHT = 11.5

_FONT = "DejaVu Sans"
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
_WORD_AND_SEPARATOR = re.compile(r"[^ _/\-]*[ _/\-]?")


@cache
def font_families() -> list[str]:
    """List the fonts to draw with: the one that matplotlib ships, then any installed one that has Chinese."""
    installed = set(fontManager.get_font_names())
    return [_FONT, *(name for name in _CJK_FONTS if name in installed)]


def text_width(text: str) -> float:
    """Return the width of one line of text at `FONT_SIZE`, in points."""
    return sum(_character_width(character) for character in text)


def wrap(text: str, max_width: float) -> list[str]:
    """Break text into lines no wider than `max_width` points. Unprintable characters become spaces.

    Lines break after a space, underscore, slash or hyphen. A word too wide for a line breaks anywhere.
    """
    printable = "".join(character if character.isprintable() else " " for character in text)
    single_spaced = " ".join(printable.split())
    lines = [""]
    for word in _WORD_AND_SEPARATOR.findall(single_spaced):
        pieces = [word] if text_width(word) <= max_width else list(word)
        for piece in pieces:
            if lines[-1] and text_width(lines[-1] + piece.rstrip()) > max_width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


@cache
def _character_width(character: str) -> float:
    """Return how far a character advances the line, in points."""
    font = FontProperties(family=[_FONT], size=FONT_SIZE)
    font_has_character = get_font(findfont(font)).get_char_index(ord(character))
    if not font_has_character:
        return FONT_SIZE * 1.05  # A fallback font will draw it, and Chinese is about this wide.
    # It is measured between two bars, so that the blank on either side of its ink counts too.
    between_bars, _, _ = text_to_path.get_text_width_height_descent(f"|{character}|", font, ismath=False)
    bars_alone, _, _ = text_to_path.get_text_width_height_descent("||", font, ismath=False)
    return float(between_bars - bars_alone)
