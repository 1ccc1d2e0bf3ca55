from __future__ import annotations

import statistics
import time
from collections.abc import Callable


def median_time(call: Callable[[], object], wait: Callable[[], object], count: int, samples: int = 1) -> float:
    """The seconds that `count` calls and one `wait` take."""

    def batch() -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return time.perf_counter() - start

    return statistics.median(batch() for _ in range(samples))


def seconds_per_call(call: Callable[[], object], seconds: float) -> float:
    """The median over batches of calls that together take about `seconds`."""
    # Lets the spinning threads of whatever ran before go to sleep.
    time.sleep(0.05)
    call()
    count = 1
    while (elapsed := median_time(call, lambda: None, count)) < seconds / 15:
        count *= 2
    return median_time(call, lambda: None, count, 9 if elapsed < seconds / 3 else 3) / count


def seconds_per_queued_call(call: Callable[[], object], seconds: float, wait: Callable[[], object]) -> float:
    """What each further call adds to a GPU's queue: a few long batches, less the time to start and wait for one call.

    Every runtime is timed so, and `opkiln bench` does the same in C++.
    """
    median_time(call, wait, 1)
    single = median_time(call, wait, 1, 3)
    count = 1
    while True:
        if median_time(call, wait, 1 + count) - single >= seconds / 6:
            added = median_time(call, wait, 1 + count, 3) - single
            # Otherwise it was only a hiccup that made the batch look long enough.
            if added > seconds / 12:
                return added / count
        count *= 2
