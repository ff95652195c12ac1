"""A host's self-signed certificate, such as 0.2.0 made for pinned trust."""

from keystore.certificates import MARKER, Credential, _host_profile, _self_sign


def self_signed(key, dns_names, ip_addresses, now, days):
    return Credential(key, (_self_sign(_host_profile(key, dns_names, ip_addresses, [MARKER]), now, days),))
