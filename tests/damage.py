"""Seeded damage to files, and the only outcomes that a reader may have."""

import copy
import os
import random
import warnings

from wavehold import WaveholdError

# WAVEHOLD_FUZZ=50 makes every such test fifty times as long.
LENGTH = int(os.environ.get("WAVEHOLD_FUZZ", "1"))
HOSTILE = "=1+1\x1b[2J\n</script><img src=x onerror=alert(1)>[bold]:smile:"
ODD_VALUES = [
    *(None, True, 0, -1, 2, 0.5, 10**9, 10**400, 1e300, 1e-300, float("nan"), float("inf")),
    *("", "1", "x" * 3000, HOSTILE, [], [1], [[1, 2]], [None] * 6, {}, {"a": {}}),
]


def seeded(rounds):
    return map(random.Random, range(rounds * LENGTH))


def damaged(content, rng, pieces=(), within=None):
    """With one cut, changed byte, lost or doubled stretch, or one of `pieces` put in."""
    at = rng.randrange(within or len(content))
    head, tail, span = content[:at], content[at:], rng.choice([1, 1, 2, 9, 40])
    changes = [b"", rng.randbytes(1) + tail[1:], tail[span:], tail[:span] + tail]
    changes += [rng.choice(pieces) + tail[rng.choice([0, 1]) :] for _ in range(4 * bool(pieces))]
    return head + rng.choice(changes)


def places(tree, path=()):
    """The path to every section, list and value."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree))[:2]:
            yield (*path, key)
            yield from places(tree[key], (*path, key))


def at(tree, path):
    return at(tree[path[0]], path[1:]) if path else tree


def with_value(tree, path, value):
    tree = copy.deepcopy(tree)
    at(tree, path[:-1])[path[-1]] = value
    return tree


def outcome(read, path):
    """What was read, or None after a one-line message that names the file."""
    with warnings.catch_warnings(action="error"):
        try:
            return read(path)
        except WaveholdError as error:
            message = str(error)
    assert message.isprintable() and len(message) < 600 + len(str(path)), message
    assert path.name in message, message
    return None
