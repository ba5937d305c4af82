"""The words in a bag's `status` messages, which say why each hold ended."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from wavehold.core.state import Array
from wavehold.logs.log import LoggedStatus

# The fields of a LoggedStatus after its time; None for a damaged message.
StatusFields = tuple[str, str, int, bool] | None


def read_statuses(
    store: Typestore, msgtype: str, messages: Iterable[bytes]
) -> Iterator[StatusFields]:
    for message in messages:
        try:
            fields = vars(store.deserialize_cdr(message, msgtype))
            held = bool(fields["axes_held"][0])
            yield str(fields["state"]), str(fields["reason"]), int(fields["engagement"]), held
        except (SerdeError, ValueError, LookupError, TypeError, AssertionError, RecursionError):
            yield None


def changes(t: Array, statuses: Sequence[StatusFields]) -> list[LoggedStatus]:
    known = (each for each in zip(np.fmax.accumulate(t).tolist(), statuses, strict=True) if each[1])
    firsts = (next(group) for _, group in groupby(known, lambda each: each[1]))
    return [LoggedStatus(time, *each) for time, each in firsts if each]
