"""Which AES enctypes a host's krb5.conf and JVMs let it use."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from keystore import enctypes
from provision.formats import krb5
from provision.formats.settings import MAX_BYTES
from provision.hosts.script import complaint, compose, library
from provision.hosts.target import KerberosSetup
from provision.model.errors import HostError
from provision.transport.session import Result
from provision.transport.shell import lines_in, printable

_SHA1 = frozenset({enctypes.AES128_SHA1, enctypes.AES256_SHA1})
_SHA2 = enctypes.AES - _SHA1
_ENCTYPE_WORDS = {
    **{name: frozenset({number}) for name, number in enctypes.NUMBERS.items() if number in enctypes.AES},
    "aes-sha1": _SHA1,
    "aes-sha2": _SHA2,
    "aes": enctypes.AES,
    "default": enctypes.AES,
}
_KEY_SETTINGS = ("permitted_enctypes", "default_tkt_enctypes")
_ENCTYPE_SETTINGS = (*_KEY_SETTINGS, "default_tgs_enctypes")
_FIRST_JAVA_WITH_SHA2 = 11
_JVM = re.compile(r"java (?:1\.)?(\d{0,4})\S* (.*)")


def script_for(check_java: bool) -> bytes:
    steps = ["print_kerberos", "print_jvms" if check_java else "", "true"]
    return compose("kerberos_setup", [profile_functions(), *steps])


def profile_functions() -> str:
    """Defines `print_krb5_conf`."""
    return f"blanks=' \t' return='\r'\n{library('krb5_conf')}"


def forbidden_by_profile(lines: Iterable[str]) -> dict[int, str]:
    """From what `print_krb5_conf` printed: the enctypes that no key may have, and the setting to blame."""
    profile = "\n".join(_profile(lines))
    return _forbidden_in(profile) if "_enctypes" in profile and len(profile) <= MAX_BYTES else {}


@lru_cache(maxsize=8)
def _forbidden_in(profile: str) -> dict[int, str]:
    return _forbidden(krb5.read_what_parses(profile), _KEY_SETTINGS)


def _profile(lines: Iterable[str]) -> list[str]:
    stripped = (line.removeprefix("profile ").strip() for line in lines if line.startswith("profile "))
    return list(filter(None, stripped))


def _forbidden(relations: Mapping[str, Sequence[str]], settings: Sequence[str]) -> dict[int, str]:
    forbidden: dict[int, str] = {}
    # MIT and Java disagree on which of a repeated setting counts, so each one does.
    for setting in settings:
        for value in relations.get(f"libdefaults/{setting}", ()):
            for enctype in enctypes.AES - _allowed_by(value):
                forbidden.setdefault(enctype, f"{setting} in krb5.conf")
    return forbidden


def relations_from(result: Result) -> Mapping[str, Sequence[str]]:
    """The values of each key, such as `realms/R/kdc`, from the answer to `script_for`."""
    if result.status:
        raise HostError(f"could not read its Kerberos settings: {complaint(result)}")
    if len(result.stdout) > MAX_BYTES:
        raise HostError(f"its krb5.conf, with what it includes, is over the limit of {MAX_BYTES >> 20} MB.")
    return krb5.read_what_parses("\n".join(_profile(lines_in(result.stdout))))


def setup_from(realm: str, result: Result) -> KerberosSetup:
    relations, lines = relations_from(result), lines_in(result.stdout)
    profile = _profile(lines)
    forbidden = _forbidden(relations, _ENCTYPE_SETTINGS)
    for jvm in filter(None, map(_JVM.fullmatch, lines)):
        if int(jvm[1] or 0) < _FIRST_JAVA_WITH_SHA2:
            for enctype in _SHA2:
                forbidden.setdefault(enctype, f"Java {jvm[1] or 'of unknown version'} at {printable(jvm[2])}")
    kdcs = tuple(dict.fromkeys(map(printable, relations.get(f"realms/{realm}/kdc", ()))))
    has_kinit = "kinit" in lines
    digest = hashlib.sha256(repr((profile, sorted(forbidden), has_kinit)).encode()).hexdigest()
    return KerberosSetup(digest, forbidden, kdcs, has_kinit)


def _allowed_by(setting: str) -> frozenset[int]:
    allowed: frozenset[int] = frozenset()
    for word in setting.lower().replace(",", " ").split():
        named = _ENCTYPE_WORDS.get(word.lstrip("+-"), frozenset())
        allowed = allowed - named if word.startswith("-") else allowed | named
    return allowed
