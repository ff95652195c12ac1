"""A file of random text, such as the secret that signs Hadoop's cookies."""

from provision.files.handler import PlainHandler
from provision.model.files import SecretFile


class SecretHandler(PlainHandler[SecretFile]):
    def ingredients(self) -> list[object]:
        return [self.files.snapshot.state.secrets.get(self.file.secret)]

    def content(self) -> bytes:
        return self.files.snapshot.state.secrets[self.file.secret].value
