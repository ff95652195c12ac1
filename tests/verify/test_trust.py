from keystore import certificates, keys
from provision.verify.trust import Trust, signed_path

NOW = 1_800_000_000


def test_only_a_ca_can_vouch_for_a_certificate(monkeypatch):
    root = certificates.make_root("root", keys.new_key("ec-p256"), NOW, 9)
    good = certificates.Signer(root).issue(keys.new_key("ec-p256"), ["a.test"], [], NOW, 9)
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "is_authority", lambda _: True)
        forged = certificates.Signer(good).issue(keys.new_key("ec-p256"), ["b.test"], [], NOW, 9)
    trust = Trust()
    trust.add("with-root", "store", root.chain)
    trust.add("with-leaf", "store", good.chain[:1])
    trust.add("with-neither", "store", [b"rubbish"])
    for chain in (good.chain, good.chain[:1]):
        assert trust.among(trust.doubters(signed_path(chain))) == [("with-neither", "store")]
    assert trust.among(trust.doubters(signed_path(forged.chain))) == trust.stores
