"""Dates and times of day, as people and spreadsheets write them."""

from contextlib import suppress

import polars as pl

# What a column of times is written as. The last could be mm:ss or hh:mm.
DATE, TIME_OF_DAY, MINUTES_SECONDS, TWO_FIELDS = "date", "h:mm:ss", "mm:ss", "a:b"
AMBIGUOUS_DAY = "a/b/y h:mm:ss"  # all on one day, whose day and month could be swapped
TIME_FORMS = (DATE, TIME_OF_DAY, MINUTES_SECONDS, TWO_FIELDS, AMBIGUOUS_DAY)

_CLOCK = r"^(?:(\d\d?):)?([0-5]?\d):([0-5]\d(?:\.\d*)?)(?: ?([AP])M)?$"
_DATED = r"^(\d+[-/. ]\w+[-/. ]\d+)[., ]+(\d\d?:\d\d)(:[\d.]+)?( ?[AP]M)?$"
_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    *(
        start + year
        for start in ("%d.%m.", "%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d %b ", "%d-%b-")
        for year in ("%Y", "%y")
    ),
)


def _midnights(dates: pl.Series) -> list[pl.Series]:
    """Seconds since 1970, for each different reading that fits all the dates."""
    readings: list[pl.Series] = []
    for form in _DAYS:
        seconds = dates.str.to_date(form, strict=False).dt.epoch("s")
        # %Y also takes two digits, for a year long before 1970.
        if (seconds >= 0).sum() == dates.count() and not any(map(seconds.equals, readings)):
            readings.append(seconds)
    return readings


def days_passed(dates: pl.Series) -> pl.Series:
    """Seconds since the first day, or null. Of 1/3 to 2/3, the shorter reading is the likelier."""
    spans = [each - each.min() for each in _midnights(dates.replace("", None))]
    shortest = min(spans, key=pl.Series.sum, default=dates.clear(len(dates)))
    return shortest.cast(pl.Float64)


def _clock_times(text: pl.Series) -> tuple[pl.Series, str]:
    """Times as a count of their last field."""
    text = text.str.replace(r"^(\d\d?:\d\d)( ?[AP]M)$", "${1}:00${2}")
    *fields, half = text.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, seconds = (field.cast(pl.Float64) for field in fields)
    if half.count():
        hours = hours % 12 + 12 * (half == "P").cast(pl.Float64)
    if hours.count():
        return hours * 3600 + minutes * 60 + seconds, TIME_OF_DAY
    plain = (minutes > 23).any() or text.str.contains(".", literal=True).any()
    return minutes * 60 + seconds, MINUTES_SECONDS if plain else TWO_FIELDS


def as_times(text: pl.Series) -> tuple[pl.Series, str] | None:
    """The cells as numbers, and their form; None unless they can be read in just one way."""
    if text.str.contains(r"^\d{4}-\d\d-\d\d[T ]\d").any():
        with suppress(pl.exceptions.PolarsError):
            times = text.str.to_datetime(time_unit="us", time_zone="UTC", strict=False)
            return times.dt.epoch("us") / 1e6, DATE
    text = text.str.to_uppercase()
    if text.str.contains(_CLOCK).any():
        return _clock_times(text)
    dates, minute, second, half = text.str.extract_groups(_DATED).struct.unnest()
    if not (dates.count() and (readings := _midnights(dates))):
        return None
    clock, _ = _clock_times(minute + second.fill_null(":00") + half.fill_null(""))
    if len(readings) == 1:
        return readings[0] + clock, DATE
    # Within one day, no interval depends on whether the day or the month comes first.
    return (clock, AMBIGUOUS_DAY) if dates.drop_nulls().n_unique() == 1 else None
