"""The same stores as `keystore.stores`, written by the JDK's keytool, in one JVM start each."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from keystore import scratch, stores
from keystore.credential import Credential, Store
from keystore.errors import KeystoreError

TIMEOUT_SECONDS = 300

_SHORTEST_PASSWORD = 6
_JVM_OPTIONS = (
    "-J-XX:TieredStopAtLevel=1",
    "-J-XX:+UseSerialGC",
    # A new JDK's defaults for PKCS12 cannot be read by JDKs before 8u301 and 11.0.12.
    "-J-Dkeystore.pkcs12.keyProtectionAlgorithm=PBEWithSHA1AndDESede",
    "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE",
    "-J-Dkeystore.pkcs12.macAlgorithm=HmacPBESHA1",
)


def encode_keystore(
    format: str, alias: str, credential: Credential, password: str, key_password: str
) -> bytes:
    if format == "pkcs12" and key_password != password:
        raise KeystoreError(
            "keytool cannot give a PKCS12 key a password of its own; make the two the same, "
            "or use the native builder"
        )
    source = stores.encode_keystore("jks", alias, credential, password, key_password)
    entry = ["-srcalias", alias, "-srckeypass:env", "KEY_PASSWORD", "-destkeypass:env", "KEY_PASSWORD"]
    return _convert(source, format, password, key_password, entry)


def encode_truststore(format: str, trusted: Mapping[str, bytes], password: str) -> bytes:
    return _convert(stores.encode_truststore("jks", trusted, password), format, password, password, [])


def _convert(source: bytes, format: str, password: str, key_password: str, entry: list[str]) -> bytes:
    for each in (password, key_password):
        if len(each) < _SHORTEST_PASSWORD or not (each.isascii() and each.isprintable()):
            raise KeystoreError(f"keytool needs passwords of {_SHORTEST_PASSWORD} or more ASCII characters")
    with scratch.private_folder() as folder:
        Path(folder, "source").write_bytes(source)
        arguments = ["-importkeystore", "-noprompt", *entry]
        arguments += ["-srckeystore", "source", "-srcstoretype", "jks", "-srcstorepass:env", "PASSWORD"]
        arguments += ["-destkeystore", "result", "-deststoretype", format, "-deststorepass:env", "PASSWORD"]
        output = _run(arguments, folder, {"PASSWORD": password, "KEY_PASSWORD": key_password})
        result = Path(folder, "result")
        written = result.read_bytes() if result.exists() else b""
    # keytool passes over an entry that it cannot import, and still exits 0.
    wanted = stores.decode(source, password, key_password)
    expected = Store(format, wanted.credentials, wanted.trusted)
    if not written or stores.decode(written, password, key_password) != expected:
        raise KeystoreError(f"keytool did not write the store that we asked for: {output}")
    return written


def _run(arguments: list[str], folder: Path, passwords: dict[str, str]) -> str:
    """Returns the last line of output."""
    try:
        finished = subprocess.run(
            [_find(), *_JVM_OPTIONS, *arguments],
            cwd=folder,
            env=os.environ | passwords,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise KeystoreError(f"keytool did not finish in {TIMEOUT_SECONDS} seconds") from None
    except OSError as error:
        raise KeystoreError(f"could not run keytool: {error.strerror}") from None
    last_line = finished.stdout.strip().rpartition("\n")[2]
    if finished.returncode:
        raise KeystoreError(f"keytool failed: {last_line}")
    return last_line


def _find() -> str:
    home = os.environ.get("JAVA_HOME")
    found = (home and shutil.which("keytool", path=Path(home, "bin"))) or shutil.which("keytool")
    if not found:
        raise KeystoreError(
            "keytool is in neither $JAVA_HOME/bin nor $PATH; install a JDK, or use the native builder"
        )
    return str(Path(found).absolute())
