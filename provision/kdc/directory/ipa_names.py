"""The names that FreeIPA would refuse, or silently change."""

from provision.model.principal import Principal


def fault(principal: str) -> str | None:
    name = Principal.of(principal).name
    if Principal.of(principal).is_user and name != name.lower():
        return (
            f"FreeIPA would keep the user {name} as {name.lower()}, which is another principal. Use that name"
        )
    if name.isdigit():
        return f"FreeIPA takes no user's name that is all digits, as {name} is"
    return None
