"""From the decoded fields of a bag's topics to signals on one clock, in our frames."""

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import to_euler
from wavehold.core.state import Array
from wavehold.logs.log import COLUMNS, Log, Origin, runs_backwards
from wavehold.logs.mapping import ColumnMap, from_rep103, to_our_units
from wavehold.logs.statuses import StatusFields, changes
from wavehold.logs.topics import Source
from wavehold.messages.odometry import UNMEASURED

STAMP = ["header.stamp.sec", "header.stamp.nanosec"]
# Topics are on different clocks if their lags behind the recorder differ by more seconds than this.
CLOCK_AGREEMENT = 1.0
# For each topic in use, a column for the recorder's time ("arrival") and for each field path.
Tables = dict[str, dict[str, Array]]


def _clocks(tables: Tables, log: Log) -> dict[str, tuple[Array, Array]]:
    """Each topic's sample and arrival times. Header stamps are used if they share one clock."""
    stamps = {name: table[STAMP[0]] + table[STAMP[1]] * 1e-9 for name, table in tables.items()}
    lags = {
        name: float(np.median((tables[name]["arrival"] - stamp)[stamp > 0]))
        for name, stamp in stamps.items()
        if (stamp > 0).sum() > 1
    }
    if lags and np.ptp(list(lags.values())) > CLOCK_AGREEMENT:
        log.warn("the topics' stamps are on different clocks, so the recorder's times are used")
        lags = {}
    # After a clock reset, sorting by stamp would interleave the parts before and after it.
    if any(
        runs_backwards(stamps[name][stamps[name] > 0])
        and not runs_backwards(tables[name]["arrival"])
        for name in lags
    ):
        log.warn("the stamps jump back in time, so the recorder's times are used")
        lags = {}
    lag, clocks = min(lags.values(), default=0.0), {}
    for name, table in tables.items():
        arrival = table["arrival"] - lag
        stamped = np.where(stamps[name] > 0, stamps[name], arrival)
        clocks[name] = (stamped if name in lags else arrival), arrival
    return clocks


def _mapped_values(log: Log, source: Source, raw: Array, column_map: ColumnMap) -> Array:
    name, msgtype, _ = source.topic
    for path, column in zip(source.paths, raw.T, strict=True):
        if path and np.isnan(column).all():
            raise WaveholdError(f"{log.name}: {name} ({msgtype}) has no number '{path}'")

    def describe_cell(row: int, column: int) -> str:
        return f"{log.name}: {raw[row, column]:g} in {name}:{source.paths[column]}"

    return to_our_units(source.signal, raw, column_map, describe_cell, {})


def _note_origins(log: Log, source: Source, column_map: ColumnMap) -> None:
    for column, path in zip(COLUMNS.get(source.signal, ()), source.paths, strict=False):
        if path:
            label = f"{source.topic.name}:{path}"
            fixed = Origin(label, mapped=False)
            log.origins[column] = column_map.origin(column, label) if source.mapped else fixed


def add_signals(
    log: Log,
    sources: list[Source],
    tables: Tables,
    column_map: ColumnMap,
    statuses: list[StatusFields],
) -> None:
    clocks = _clocks(tables, log)
    for name, table in tables.items():
        _arrival, *fields = table.values()
        if unread := np.isnan(fields).all(axis=0).sum():
            log.warn(f"{unread} messages on {name} do not fit their type, and were left out")
    # An IMU's orientation comes last, so that any other source of attitude is preferred.
    for source in sorted(sources, key=lambda source: source.signal == "orientation"):
        name, (t, arrival) = source.topic.name, clocks[source.topic.name]
        values = np.column_stack([tables[name][path] for path in source.paths])
        if source.signal not in log.signals:
            _note_origins(log, source, column_map)
        if source.mapped:
            log.add(source.signal, t, _mapped_values(log, source, values, column_map), name)
        elif source.signal == "orientation":
            # A covariance that starts with -1 means that the IMU gives no orientation.
            given = (values[:, 4] != -1) & values[:, :4].any(axis=1)
            attitude = from_rep103("attitude", values[given, :4])
            log.add("heading", t[given], to_euler(attitude.T)[2], name, arrival[given])
            # A compass alone marks its roll and pitch as unknown with a huge variance.
            if (values[given, 4] < 1).all() and "angles" not in log.signals:
                log.add("attitude", t[given], attitude, name)
        elif source.signal == "fix":
            fixed = values[:, 3] >= 0
            log.add("location", t[fixed], values[fixed, :2], name)
            if "position" not in log.signals:
                log.add("depth", t[fixed], -values[fixed, 2], name)
        elif source.signal == "position_variance":
            if log.settings:  # only our own estimator marks an unmeasured position this way
                log.add("aided", t, (values < UNMEASURED).astype(float), name)
                if not (values < UNMEASURED).any():
                    log.warn("with no DVL, u and v are our estimate of their wave band only")
        elif source.signal == "preview":
            log.add("preview", t, from_rep103("twist", values.reshape(-1, 6)), name)
        elif source.signal == "hold":
            flags, position, attitude, twist = np.split(values, [2, 5, 9], axis=1)
            pose = from_rep103("position", position), from_rep103("attitude", attitude)
            log.add("hold", t, np.hstack([flags, *pose, from_rep103("twist", twist)]), name)
            log.statuses = changes(t, statuses) if statuses else []
        else:
            log.add(source.signal, t, from_rep103(source.signal, values), name, arrival)
