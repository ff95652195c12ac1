"""Logging in from a keytab."""

import base64
from urllib.parse import urlsplit

import gssapi
from gssapi.raw.misc import GSSError

from keystore.scratch import private_folder
from provision.model.errors import ProvisionError
from provision.model.principal import Principal

_SPNEGO = "1.3.6.1.5.5.2"


class LoginError(ProvisionError):
    pass


def negotiate(principal: str, keytab: str, url: str) -> str:
    """The Authorization header for one request.

    Every call starts from the keytab as it is now, so no ticket expires or outlives a rotated key.
    """
    # Named in full, so that DNS has no say in which service gets the ticket.
    service = f"HTTP/{urlsplit(url).hostname}@{Principal.of(principal).realm}"
    try:
        with private_folder() as folder:
            credentials = gssapi.Credentials(
                usage="initiate",
                name=gssapi.Name(principal, gssapi.NameType.kerberos_principal),
                store={"client_keytab": f"FILE:{keytab}", "ccache": f"FILE:{folder}/tickets"},
            )
            token = gssapi.SecurityContext(
                usage="initiate",
                name=gssapi.Name(service, gssapi.NameType.kerberos_principal),
                creds=credentials,
                mech=gssapi.OID.from_int_seq(_SPNEGO),
            ).step()
    except (GSSError, OSError) as error:
        raise LoginError(f"{principal} cannot get a ticket for {service} with {keytab}: {error}") from None
    return f"Negotiate {base64.b64encode(token or b'').decode()}"
