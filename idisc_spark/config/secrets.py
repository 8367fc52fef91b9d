"""`${NAME}` from the environment, and the removal of passwords from any text that is shown."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

from idisc_spark.errors import IDiscError

from .modes import Value

_SECRET_WORD = (
    r"pass(?:word|wd|phrase|\b)|pwd|secret|token|credential|(?:access|account|api|private)[._-]?key"
)
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
# The user:password@ in a URL. The password runs to the last @ before any parameters. A port with parameters
# after it is no password.
LOGIN_IN_URL = re.compile(
    r"://(?P<user>[^/:;?\s]*):(?!\d+(?:[/,][^@\s]*)?[?;]\w+=)(?P<password>\S+?)@(?=[^@\s]*(?:[?;]\w+=|\s|$))"
)
_SECRETS_IN_URL = (
    re.compile(rf"(?:{_SECRET_WORD}|\bsig)=(?P<password>\{{[^}}]*\}}|[^&;\s]+)", re.IGNORECASE),
    re.compile(r":thin:\w+/(?P<password>\S+)@", re.IGNORECASE),
    LOGIN_IN_URL,
)
# A shorter piece of a password is not hidden by itself, as it would blank out parts of ordinary words.
_MIN_HIDDEN_PIECE_LENGTH = 4

_seen: set[str] = set()
"""Every password that `expand_variables` has met in this process, for `redact` to hide."""


def expand_variables(text: str, setting: str) -> str:
    """Replace each `${NAME}` in `text` by that environment variable. Raises IDiscError if one is not set.

    `setting` is the key in the config whose value `text` is. Any password in the result is remembered, so
    that `redact` can hide it in later messages.
    """

    def read_variable(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name not in os.environ:
            raise IDiscError(f"`{setting}` uses ${{{name}}}, which is not set; export {name} before the run.")
        if _stands_for_a_password(placeholder):
            _seen.add(os.environ[name])
        return os.environ[name]

    filled = re.sub(r"\$\{(\w+)\}", read_variable, text)
    if _SECRET_NAME.search(setting):
        _seen.add(filled)
    for password in _passwords_in_urls(filled):
        _seen.update((password, unquote(password)))
    if login := LOGIN_IN_URL.search(filled):
        # A driver that cuts the URL at the wrong character quotes a piece of the password as a host or port.
        pieces = re.split(r"[/@:?#]", login["password"])
        _seen.update(piece for piece in pieces if len(piece) >= _MIN_HIDDEN_PIECE_LENGTH)
    return filled


def expand_options(options: Mapping[str, Value], setting: str) -> dict[str, Value]:
    """Apply `expand_variables` to each of a source's options, whose key in the config is `setting`.

    Booleans stay as they are, and numbers become text.
    """
    return {
        name: value if isinstance(value, bool) else expand_variables(str(value), f"{setting}.{name}")
        for name, value in options.items()
    }


def redact(text: str) -> str:
    """Replace by *** each password in `text` that `expand_variables` has met, or that is in a URL there."""
    passwords = {*_seen, *_passwords_in_urls(text)} - {""}
    # The longest first, as one can be a piece of another.
    for password in sorted(passwords, key=len, reverse=True):
        text = text.replace(password, "***")
    return text


def _stands_for_a_password(placeholder: re.Match[str]) -> bool:
    """Whether a `${NAME}` is a secret, judging by its name or by the text around it."""
    name = placeholder[1]
    before = placeholder.string[: placeholder.start()]
    after = placeholder.string[placeholder.end() :]
    has_a_secret_name = _SECRET_NAME.search(name) and name != "PWD"  # The shell's working directory.
    follows_a_secret_word = re.search(rf"(?i)(?:{_SECRET_WORD})=$", before)
    is_in_a_login = re.search(r"://[^/:]*:$", before) and after.startswith("@")
    return bool(has_a_secret_name or follows_a_secret_word or is_in_a_login)


def _passwords_in_urls(text: str) -> list[str]:
    """Find the passwords in URLs and connection strings, as in user:password@host or password=..."""
    return [match["password"].strip("{}") for pattern in _SECRETS_IN_URL for match in pattern.finditer(text)]
