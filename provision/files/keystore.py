"""A Java keystore, with the host's key and its chain."""

from keystore.fingerprint import fingerprint
from provision.engine.steps import FileChange
from provision.files.handler import Comparison
from provision.files.stores import StoreHandler
from provision.model.files import KeystoreFile
from provision.model.observed import FileFacts
from provision.state.schema import Copy, StateView


class KeystoreHandler(StoreHandler[KeystoreFile]):
    def ingredients(self) -> list[object]:
        return [self.files.leaf and self.files.leaf.fingerprint, self.tls.format, *self.passwords()]

    def compare_content(self, facts: FileFacts, ready: bool) -> Comparison:
        found, leaf, state = self.open(facts), self.files.leaf, self.files.snapshot.state
        is_ours = bool(found.chains) and all(
            any(_is_our_anchor(state, fingerprint(certificate)) for certificate in chain)
            for chain in found.chains
        )
        right = self.is_in_format(found) and leaf is not None and found.chains == [leaf.chain]
        return Comparison(right, foreign=not (right or is_ours or found.damaged))

    def render(self, change: FileChange, original: Copy | None) -> bytes:
        from keystore.credential import Credential

        files = self.files
        assert files.leaf is not None
        credential = Credential(files.leaf.key.value, files.leaf.chain)
        passwords = (files.passwords[name].text for name in self.file.passwords)
        return bytes(self.builder().encode_keystore(self.tls.format, files.host, credential, *passwords))


def _is_our_anchor(state: StateView, name: str) -> bool:
    anchor = state.anchors.get(name)
    return anchor.kind != "inherited" if anchor else name in state.former_anchors
