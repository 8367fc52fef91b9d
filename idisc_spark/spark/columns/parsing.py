"""Reading the structure of a user's SQL with sqlglot.

sqlglot only reads here. The SQL that runs is always the user's text with edits, because sqlglot's own output
can mean something else: it writes the date pattern 'd/M/y' as 'd/M/yyyy', and drops a VARCHAR's length.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Token, TokenType

SPARK_DIALECT = Dialect.get_or_raise("spark")
_CALLS_WITHOUT_PARENTHESES = (TokenType.CURRENT_DATE, TokenType.CURRENT_TIMESTAMP)


def parse_sql(sql: str) -> exp.Expr | None:
    """Parse a Spark SQL expression into a tree, or return None if sqlglot cannot.

    Spark, unlike sqlglot, takes nearly any keyword as a column's name, as in `from + 1`. So if parsing
    fails, it is tried again with each keyword in turn marked as a name.
    """
    try:
        tokens = SPARK_DIALECT.tokenize(sql)
    except SqlglotError:
        return None
    with suppress(SqlglotError):
        return SPARK_DIALECT.parser().parse(tokens, sql)[0]
    for token in tokens:
        original_type = token.token_type
        if token.text.isalpha() and original_type not in (TokenType.STRING, TokenType.VAR):
            token.token_type = TokenType.VAR
            with suppress(SqlglotError):
                return SPARK_DIALECT.parser().parse(tokens, sql)[0]
            token.token_type = original_type
    return None


def mentioned_columns(sql: str) -> list[list[str]]:
    """List the columns that `sql` mentions, each as the parts of its name, such as ["context", "time"].

    If the SQL cannot be parsed, every word in it is listed, as any may be a column.
    """
    tree = parse_sql(sql)
    if tree is None:
        return [[word.strip("`")] for word in re.findall(r"`[^`]+`|\w+", sql)]
    return [[part.name for part in name_parts(column)] for column in tree.find_all(exp.Column)]


def name_parts(column: exp.Column) -> list[exp.Expr]:
    """Return the identifiers of a dotted name, from left to right.

    sqlglot keeps at most four in the Column node, and each further one in a Dot node above it.
    """
    parts: list[exp.Expr] = list(column.parts)
    ancestor = column.parent
    while isinstance(ancestor, exp.Dot) and isinstance(ancestor.expression, exp.Identifier):
        parts.append(ancestor.expression)
        ancestor = ancestor.parent
    return parts


@dataclass
class _OpenCall:
    """A function call whose closing parenthesis is still to come. Plain parentheses have no name."""

    name: str = ""
    arguments: list[str] = field(default_factory=lambda: [""])

    def write(self, text: str) -> None:
        """Add text to the end of the last argument."""
        self.arguments[-1] += text


def rewrite_columns_and_calls(
    sql: str,
    columns: Collection[str],
    rewrite_column: Callable[[str], str],
    rewrite_call: Callable[[str, list[str]], str],
) -> str:
    """Return `sql` with each of `columns`, and each function call, replaced by what a callback gives.

    `columns` are spelt exactly as in `sql`. `rewrite_call` gets a function's name and the SQL of each
    argument, already rewritten. For plain parentheses the name is empty. All other text is copied.
    Raises SqlglotError if `sql` cannot be split into tokens.

    This walks the tokens because sqlglot's tree does not record where a call or an argument ends.
    """
    tokens = SPARK_DIALECT.tokenize(sql)
    outermost = _OpenCall()
    open_calls = [outermost]
    copied_to = 0
    for index, token in enumerate(tokens):
        if token.start < copied_to:
            continue
        innermost = open_calls[-1]
        innermost.write(sql[copied_to : token.start])  # Spaces and comments.
        copied_to = token.end + 1
        text = sql[token.start : copied_to]
        column = next((column for column in columns if sql.startswith(column, token.start)), None)

        if column:
            innermost.write(rewrite_column(column))
            copied_to = token.start + len(column)
        elif token.token_type == TokenType.L_PAREN:
            open_calls.append(_OpenCall())
        elif text.isidentifier() and _is_opening_parenthesis(tokens, index + 1):
            open_calls.append(_OpenCall(name=text))
            copied_to = tokens[index + 1].end + 1
        elif token.token_type in _CALLS_WITHOUT_PARENTHESES and not innermost.arguments[-1].endswith("."):
            innermost.write(rewrite_call(text, [""]))
        elif token.token_type == TokenType.R_PAREN:
            closed = open_calls.pop()
            open_calls[-1].write(rewrite_call(closed.name, closed.arguments))
        elif token.token_type == TokenType.COMMA:
            innermost.arguments.append("")
        else:
            innermost.write(text)
    return ",".join(outermost.arguments)


def _is_opening_parenthesis(tokens: list[Token], index: int) -> bool:
    return index < len(tokens) and tokens[index].token_type == TokenType.L_PAREN
