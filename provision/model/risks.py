"""What undoes a cluster's security: the `risks` section of a playbook, once its facts are filled in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from msgspec import field

from provision.model.value import Value

OVERRIDDEN = "overridden-setting"
JVM_FLAG = "-"  # Starts a key that is given on a daemon's command line, such as -Dname.


class Match(Value, frozen=True, kw_only=True):
    """A test of a setting. The key and the words are globs, and a word's case does not count."""

    key: str
    default: str | None = None  # What the product takes if the key is unset.
    equals: tuple[str, ...] = field(name="is", default=())
    is_not: tuple[str, ...] = ()
    has: tuple[str, ...] = ()  # Among its items, which commas, semicolons or spaces part.
    lacks: tuple[str, ...] = ()

    def fault(self, value: str | None) -> str | None:
        """How the value passes the test, in words that never quote it, since it may be secret."""
        text = value or self.default
        if text is None:
            return None
        whole, items = [text.strip()], re.split(r"[,;\s]+", text)
        if word := _first(self.equals, whole):
            how = "is set" if word == "?*" else f"is {word}"
        elif word := _first(self.has, items):
            how = f"has {word}"
        elif self.is_not and not _first(self.is_not, whole):
            how = f"is not {self.is_not[0]}"
        elif self.lacks and not _first(self.lacks, items):
            how = f"lacks {self.lacks[0]}"
        else:
            return None
        return how if value else "is unset"

    def keys_in(self, settings: Mapping[str, str]) -> list[str]:
        """The keys that it is about, whatever their values."""
        found = [key for key in settings if fnmatchcase(key, self.key)] if "*" in self.key else []
        return found or [self.key]

    def faults(self, settings: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        return ((key, how) for key in self.keys_in(settings) if (how := self.fault(settings.get(key))))


def all_hold(matches: Iterable[Match], settings: Mapping[str, str]) -> bool:
    return all(any(each.faults(settings)) for each in matches)


def _first(words: Iterable[str], texts: list[str]) -> str | None:
    """`*` alone stands for itself, as it does in an ACL."""
    globs = ((word, "[*]" if word == "*" else word.lower()) for word in words)
    return next((word for word, glob in globs if any(fnmatchcase(t.lower(), glob) for t in texts)), None)


class UnsafeSetting(Value, frozen=True):
    risk: str
    match: Match
    only_if: tuple[Match, ...]
    roles: frozenset[str]  # With every role that includes one of them.
    product: str
    file: str  # The name of the file where it belongs,
    syntax: str
    safe_value: str | None  # and what `apply` offers to write there.

    def faults(self, settings: Mapping[str, str]) -> list[tuple[str, str]]:
        """Each unsafe key, and what is wrong with it."""
        return list(self.match.faults(settings)) if all_hold(self.only_if, settings) else []


class Risk(Value, frozen=True):
    effect: str
    remedy: str  # For where `apply` cannot close it.
    settings: tuple[UnsafeSetting, ...] = ()


class Risks(Value, frozen=True):
    by_name: dict[str, Risk] = {}
    accepted: dict[str, str] = {}  # With the operator's reasons.
    keytab_keys: dict[str, tuple[str, ...]] = {}  # By role: globs of the keys whose keytabs its daemon opens.
    service_accounts: frozenset[str] = frozenset()
    named_by: dict[str, str] = {}  # Each file that a setting may put elsewhere, and that key.
