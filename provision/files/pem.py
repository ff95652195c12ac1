"""A host's key, its chain, or what it trusts, as PEM, for programs that use OpenSSL."""

from provision.files.handler import PlainHandler
from provision.model.files import PemFile


class PemHandler(PlainHandler[PemFile]):
    def ingredients(self) -> list[object]:
        files = self.files
        if self.file.holds != "trust":
            return [files.leaf and files.leaf.fingerprint]
        # Release 0.1.0 wrote the issuers as they are.
        return [files.cache.trust_digest, files.cache.inherited(files.host), "issuers as roots"]

    def content(self) -> bytes:
        from keystore import pem

        files = self.files
        if self.file.holds == "trust":
            trusted = files.cache.trusted_on(files.host) | files.cache.issuers_as_roots
            return pem.certificates_to_pem([der for _, der in sorted(trusted.items())])
        assert files.leaf is not None
        if self.file.holds == "key":
            return pem.key_to_pem(files.leaf.key.value)
        return pem.certificates_to_pem(files.leaf.chain)
