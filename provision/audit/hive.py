"""Hive's query text as a syntax tree, at a cost that its author cannot inflate."""

import logging
import re
from typing import ClassVar
from urllib.parse import unquote_plus

from sqlglot import exp
from sqlglot.dialects.hive import Hive
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.hive import HiveParser

MAX_QUERY = 500_000  # Characters.
_STEPS_PER_TOKEN = 40

# Its warnings quote queries, which may hold personal data.
logging.getLogger("sqlglot").disabled = True


class UnclearError(Exception):
    """What the query reads cannot be told. The text says why, and quotes none of the query."""


class _Parser(HiveParser):
    # Known functions are rebuilt for translation, which can drop an argument or turn it into a keyword.
    FUNCTIONS: ClassVar = {}
    steps_left = 0

    def _advance(self, times: int = 1) -> None:
        # Backtracking is exponential on some nested input.
        self.steps_left -= 1
        if self.steps_left < 0:
            raise UnclearError("the query is too intricate to parse")
        super()._advance(times)


class _StandardHive(Hive):
    """With `hive.support.quoted.identifiers=standard`, double quotes hold a name and not a string."""

    class Tokenizer(Hive.Tokenizer):
        QUOTES: ClassVar = ["'"]
        IDENTIFIERS: ClassVar = ['"', "`"]


def decode(stored: str) -> str:
    """Hive 2.3 and later URL-encode the property. A plain query always has a character outside this set."""
    return unquote_plus(stored) if re.fullmatch(r"[\w.*+%~-]*", stored, re.ASCII) else stored


def parse(query: str, standard_quotes: bool) -> list[exp.Expr]:
    if len(query) > MAX_QUERY:
        raise UnclearError(f"the query is longer than {MAX_QUERY:,} characters")
    dialect = _StandardHive() if standard_quotes else Hive()
    parser = _Parser(dialect=dialect)
    try:
        tokens = dialect.tokenize(query)
        parser.steps_left = _STEPS_PER_TOKEN * (len(tokens) + 100)
        parsed = parser.parse(tokens, query)
    except ParseError as error:
        place = "".join(f" at line {e['line']}, column {e['col']}" for e in error.errors[:1])
        raise UnclearError(f"the query cannot be parsed{place}") from None
    except SqlglotError:
        raise UnclearError("the query cannot be parsed") from None
    except RecursionError:
        raise UnclearError("the query is nested too deeply") from None
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if not statements:
        raise UnclearError("the query is empty")
    return statements
