"""A company's CA, played by OpenSSL."""

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

from keystore import der, keys, pem
from tests.lab.machine import run

IS_CA = "basicConstraints=critical,CA:true\nkeyUsage=keyCertSign,cRLSign\n"
EC = "ec -pkeyopt ec_paramgen_curve:P-256"


class Company:
    """Each certificate is NAME.pem in its folder. Those with one `key` are copies of one CA."""

    def __init__(self, folder):
        self.folder = folder

    def openssl(self, command, *more):
        return run(["openssl", *command.split(), *more], cwd=self.folder).stdout

    def authority(self, name, by=None, *, key=None, days=3000, extensions="", strings="utf8only", kind=EC):
        (self.folder / "req.cnf").write_text(f"[req]\nstring_mask={strings}\ndistinguished_name=dn\n[dn]\n")
        if key:
            (self.folder / f"{name}.key").write_text((self.folder / f"{key}.key").read_text())
        source = f"-key {name}.key" if key else f"-newkey {kind} -nodes -keyout {name}.key"
        self.openssl(f"req -new -config req.cnf {source} -subj /CN={key or name} -out ca.csr")
        signer = f"-CA {by}.pem -CAkey {by}.key" if by else f"-key {name}.key"
        (self.folder / f"{name}.pem").write_text(
            self._sign("ca.csr", signer, IS_CA + extensions, f"-days {days}")
        )
        return name

    def sign(self, request, by, extensions="", options="-days 700 -copy_extensions copy"):
        return self._sign(request, f"-CA {by}.pem -CAkey {by}.key", extensions, options)

    def pem(self, *names):
        return "".join((self.folder / f"{name}.pem").read_text() for name in names)

    def bend(self, name, change):
        """Signs a root again after `change` has rewritten its fields, as no careful tool would."""
        (certificate,) = pem.read_certificates(self.pem(name).encode())
        fields = [change(field.encoded()) for field in der.read(certificate).items()[0].items()]
        signed, key = (
            der.sequence(*fields),
            keys.load(pem.read_key((self.folder / f"{name}.key").read_bytes())),
        )
        signature = der.write(0x03, b"\0", key.sign(signed, ec.ECDSA(SHA256())))
        bent = der.sequence(signed, fields[2], signature)
        assert fields != [field.encoded() for field in der.read(certificate).items()[0].items()]
        (self.folder / f"{name}.pem").write_bytes(pem.certificates_to_pem([bent]))
        return name

    def _sign(self, request, signer, extensions, options):
        (self.folder / "ext.cnf").write_text(extensions)
        return self.openssl(f"x509 -req -extfile ext.cnf {signer} {options} -in", request)
