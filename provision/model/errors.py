"""Failures that the operator reads. Their text names the place, the cause and the remedy, never a secret."""

THE_HOST = "\0"  # No path, name or cleaned-up output of a host holds this character.
# Remedies that work only for a host in the inventory.
OR_MARK_OFFLINE = ", or mark the host `offline: true` for now"
REPLACE_NODE = f"`provision node replace {THE_HOST} --host-key KEY`"
REPLACE_KNOWN_HOST = f"`ssh-keygen -R {THE_HOST}`, and then `ssh {THE_HOST}`"


class ProvisionError(Exception):
    exit_status = 1


class UsageError(ProvisionError):
    """Bad arguments or a bad input file."""

    exit_status = 2


class HostError(ProvisionError):
    """One host's failure. Where the text needs the host's name and does not know it, it has THE_HOST."""

    def about(self, host: str) -> str:
        return super().__str__().replace(THE_HOST, host)

    def about_server(self, host: str) -> str:
        """For a machine that a run cannot do without, such as the KDC, or that is in no inventory yet."""
        text = super().__str__().replace(OR_MARK_OFFLINE, "").replace(REPLACE_NODE, REPLACE_KNOWN_HOST)
        return text.replace(THE_HOST, host)

    def __str__(self) -> str:
        return self.about("HOST")


class CommandFailed(HostError):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(f"the command ended with status {status}: {words or 'it printed nothing'}")
        self.status = status


class KdcError(ProvisionError):
    """The KDC could not be asked, or gave an answer that we don't recognise."""


def unattended(question: str) -> ProvisionError:
    return ProvisionError(f"{question}\nNothing was changed. To go ahead with no terminal, pass --yes.")
