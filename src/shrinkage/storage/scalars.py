"""Single values that JSON has no type for, such as the dates that label units, as named parts."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError


def scalar_parts(value: Any) -> tuple[str, list]:
    """The value's tag, and the arguments with which `SCALARS[tag]` makes it again."""
    if value is pd.NA:
        return "missing", []
    if value is pd.NaT:
        return "missing time", []
    match value:
        case float():
            return "float", [repr(value)]
        case tuple():
            return "tuple", list(value)
        case bytes():
            return "bytes", [value.hex()]
        case Decimal():
            return "decimal", [str(value)]
        case UUID():
            return "uuid", [str(value)]
        case pd.Timestamp():
            return "timestamp", [int(value.asm8.view("i8")), value.unit, zone_name(value.tzinfo)]
        case pd.Timedelta():
            return "duration", [int(value.asm8.view("i8")), value.unit]
        case np.datetime64():
            return scalar_parts(pd.Timestamp(value))
        case np.timedelta64() | dt.timedelta():
            return scalar_parts(pd.Timedelta(value))
        case dt.datetime():
            return "datetime", [pd.Timestamp(value)]
        case dt.date():
            return "date", [value.isoformat()]
        case dt.time():
            return "time", [value.isoformat()]
        case pd.Period():
            return "period", [value.ordinal, value.freqstr]
        case pd.Interval():
            return "interval", [value.left, value.right, value.closed]
    raise unsaveable(value)


def unsaveable(value: Any) -> ShrinkageError:
    return ShrinkageError(
        f"Cannot save a value of type {type(value).__name__}. Use text, numbers or dates as labels."
    )


def zone_name(zone: dt.tzinfo | None) -> str | float | None:
    """A zone's name in the IANA database, or its fixed offset in seconds."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # From zoneinfo, or pytz.
    if name:
        return name
    offset = zone.utcoffset(None)
    if offset is None:
        raise ShrinkageError("Cannot save dates in a zone that has no name. Use one such as 'Europe/London'.")
    return offset.total_seconds()


def zone_from(name: str | float) -> dt.tzinfo:
    # Given the text, pandas would open any file that followed "dateutil/".
    if isinstance(name, str):
        return pd.DatetimeTZDtype(tz=ZoneInfo(name).key).tz  # from pytz, as pandas 2's own zones are
    return dt.timezone(dt.timedelta(seconds=name))


def _timestamp(ticks: int, unit: Any, zone: str | float | None) -> pd.Timestamp:
    time = pd.Timestamp(np.datetime64(ticks, unit))
    return time if zone is None else time.tz_localize("UTC").tz_convert(zone_from(zone))


SCALARS: dict[str, Callable[..., Any]] = {
    "missing": lambda: pd.NA,
    "missing time": lambda: pd.NaT,
    "float": float,
    "tuple": lambda *items: items,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "uuid": UUID,
    "timestamp": _timestamp,
    "duration": lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    "datetime": lambda time: time.to_pydatetime(),
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
}
