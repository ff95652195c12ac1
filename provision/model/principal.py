"""A principal's name, in its parts. Tables and the state are keyed by its text, which `str` gives."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

WORD = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,254}"
PATTERN = rf"{WORD}(/{WORD})?(@{WORD})?"  # What an inventory may name: inert in any shell, request or file.
_FOREIGN = re.compile(r"[\w.$+-]+(/[\w.$+-]+)*(@[\w.-]+)?")  # Also a machine account's, such as `WEB1$`.


class Principal(NamedTuple):
    primary: str  # A service, or a user.
    instance: str = ""  # Usually a host. Empty for a user.
    realm: str = ""  # Empty where the text named none.

    @classmethod
    def of(cls, text: str) -> Self:
        """For a name that has been checked already."""
        name, at, realm = text.rpartition("@")
        primary, _, instance = (name if at else text).partition("/")
        return cls(primary, instance, realm if at else "")

    @classmethod
    def parse(cls, text: str, *, foreign: bool = False) -> Self | None:
        """For what a user wrote; None if it is no principal. A `foreign` one never reaches a host."""
        return cls.of(text) if re.fullmatch(_FOREIGN if foreign else PATTERN, text) else None

    @property
    def name(self) -> str:
        """Without the realm."""
        return f"{self.primary}/{self.instance}" if self.instance else self.primary

    @property
    def is_user(self) -> bool:
        return not self.instance

    @property
    def is_host(self) -> bool:
        """A machine's own identity, which sshd and enrolment use too."""
        return self.primary == "host" and not self.is_user

    @property
    def is_krbtgt(self) -> bool:
        """A realm's own ticket-granting service, or a trust between two."""
        return self.primary == "krbtgt" and not self.is_user

    def __str__(self) -> str:
        return f"{self.name}@{self.realm}" if self.realm else self.name


def daemons_own(principals: Iterable[str]) -> set[str]:
    """Those of one service on one host. Any service there may share `HTTP/` and `host/`."""
    return {name for name in principals if "/" in name and not name.startswith(("HTTP/", "host/"))}
