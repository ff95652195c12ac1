import time
from types import SimpleNamespace

import pytest

from keystore.certificates import Signer, make_issuer, make_root
from keystore.keys import new_key


@pytest.fixture(scope="session")
def pki():
    now = int(time.time())
    root = make_root("Test root", new_key("ec-p256"), now, 3650)
    issuer = make_issuer("Test issuer", new_key("ec-p256"), root, now, 100)
    signer = Signer(issuer)
    leaf = signer.issue(new_key("ec-p256"), ["n1.x.test", "lb.x.test"], ["192.0.2.1"], now, 30)
    return SimpleNamespace(now=now, root=root, issuer=issuer, signer=signer, leaf=leaf)
