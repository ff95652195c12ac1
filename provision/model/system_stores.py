"""The truststores of the operating system and the JVM, which every program on a host relies on."""

import re
from functools import lru_cache

_NAME = (
    r"(cacerts|jssecacerts|java-cacerts|ca-certificates\.crt|ca-bundle(\.trust)?\.(crt|pem)|tls-ca-bundle\.pem"
    r"|(?<=/etc/ssl/)cert\.pem|(?<=/etc/pki/tls/)cert\.pem)"
)
_ANYWHERE = re.compile(rf".*/{_NAME}")
_IN_PLACE = re.compile(rf".*/(lib/security|etc/ssl|etc/pki|etc/java[^/]*|ca-certificates)/(.*/)?{_NAME}")


def is_named_like_a_system_store(path: str) -> bool:
    return _ANYWHERE.fullmatch(path) is not None


@lru_cache(maxsize=1024)
def is_system_store(path: str) -> bool:
    """A site may keep a copy of its own under the same name, in another folder."""
    return _IN_PLACE.fullmatch(path) is not None
