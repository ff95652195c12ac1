"""How to reach a host. Whatever is None is left to the user's SSH configuration."""

from provision.model.value import Value


class SshTarget(Value, frozen=True):
    name: str
    address: str | None = None
    user: str | None = None
    port: int | None = None
    sudo: bool | None = None  # None: unless the login is root.
    identity_file: str | None = None
    jump: str | None = None  # As `ssh -J` takes it.
    config_file: str | None = None  # As `ssh -F` takes it.
    timeout: float = 20.0  # Seconds of silence before giving up on the host.
