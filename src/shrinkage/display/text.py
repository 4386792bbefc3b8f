"""Keep a user's text from acting on the screen that shows it."""

import re
from html import escape

# Control codes, line breaks, direction overrides and lone surrogates: all that could rearrange a screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text can only ever be read."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def html_text(text: str) -> str:
    return escape(printable(text))
