"""A Java truststore, with the cluster's anchors and those that the host trusted before."""

from provision.engine.steps import FileChange
from provision.files.handler import Comparison
from provision.files.stores import StoreHandler
from provision.model.files import TruststoreFile
from provision.model.observed import FileFacts
from provision.state.schema import Copy


class TruststoreHandler(StoreHandler[TruststoreFile]):
    def ingredients(self) -> list[object]:
        cache = self.files.cache
        return [cache.trust_digest, cache.inherited(self.files.host), self.tls.format, *self.passwords()]

    def compare_content(self, facts: FileFacts, ready: bool) -> Comparison:
        found, wanted = self.open(facts), self.files.cache.trusted_on(self.files.host)
        holds_it = not found.chains and set(found.trusted) == set(wanted.values())
        return Comparison(right=ready and self.is_in_format(found) and holds_it)

    def render(self, change: FileChange, original: Copy | None) -> bytes:
        files = self.files
        # Java keeps one entry for each alias, so the alias has to tell certificates apart.
        trusted = {name[:32]: certificate for name, certificate in files.cache.trusted_on(files.host).items()}
        password = files.passwords[self.file.passwords[0]].text
        return bytes(self.builder().encode_truststore(self.tls.format, trusted, password))
