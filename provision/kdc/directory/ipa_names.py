"""The names that FreeIPA would refuse, or silently change."""

from provision.model.principal import Principal


def fault(principal: str) -> str | None:
    parts = Principal.of(principal)
    folded = (
        parts._replace(instance=parts.instance.lower()) if parts.instance else Principal(parts.name.lower())
    )
    if folded.name != parts.name:
        return f"FreeIPA would keep {parts.name} as {folded.name}, which is another principal. Use that name"
    if parts.name.isdigit():
        return f"FreeIPA takes no user's name that is all digits, as {parts.name} is"
    return None
