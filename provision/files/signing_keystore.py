"""The key that signs Knox's tokens. Other services have its public half, so it is never replaced."""

from provision.engine.steps import FileChange
from provision.files.handler import Comparison, Handler
from provision.model.files import MASTER_PASSWORD, SigningKeystoreFile
from provision.state.schema import Copy

_ALIAS = "gateway-identity"
_DAYS = 3650


class SigningKeystoreHandler(Handler[SigningKeystoreFile]):
    kind = "kept"

    def ingredients(self) -> list[object]:
        return [self.files.passwords.get(MASTER_PASSWORD)]

    def compare(self, ready: bool) -> Comparison:
        return Comparison(right=self.facts is not None)

    def may_be_private(self) -> bool:
        return False

    def preview(self, *_: object) -> bytes:
        return self.file.path.encode()

    def render(self, change: FileChange, original: Copy | None) -> bytes:
        from keystore import certificates, keys, stores  # Loads X.509 code, which most runs never need.

        files, password = self.files, self.files.passwords[MASTER_PASSWORD].text
        credential = certificates.pinned(
            keys.new_key("rsa-2048"), [files.host], [], files.snapshot.now, _DAYS
        )
        return stores.encode_keystore("jks", _ALIAS, credential, password, password)

    @staticmethod
    def remove(*_: object) -> None:
        return None
