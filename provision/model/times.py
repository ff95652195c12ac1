"""Times as an operator gives them on the command line."""

import re
import time
from datetime import UTC, datetime

from provision.model.errors import UsageError

_DAY = 86_400_000
_UNITS = {"m": 60_000, "h": 3_600_000, "d": _DAY}


def milliseconds_of(text: str | None, *, end_of_day: bool = False) -> int | None:
    """Since 1970, from a date or time in UTC, or from an age such as 7d."""
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d{1,6})([mhd])", text):
        return int(time.time() * 1000) - int(ago[1]) * _UNITS[ago[2]]
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(
            f"{text!r} is not a time: write 2027-01-31, 2027-01-31T14:00+01:00, 7d or 12h"
        ) from None
    is_date = len(text) <= len("2027-01-31")
    exact = parsed.replace(tzinfo=parsed.tzinfo or UTC)
    return round(exact.timestamp() * 1000) + (_DAY if is_date and end_of_day else 0)
