from __future__ import annotations

import statistics
import time
from collections.abc import Callable


def seconds_per_call(call: Callable[[], object], seconds: float, wait: Callable[[], object] = lambda: None) -> float:
    """The median over batches of calls that together take about `seconds`. `wait` ends each batch."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return time.perf_counter() - start

    # Lets the spinning threads of whatever ran before go to sleep.
    time.sleep(0.05)
    batch(1)
    count = 1
    while (elapsed := batch(count)) < seconds / 15:
        count *= 2
    samples = 9 if elapsed < seconds / 3 else 3
    return statistics.median(batch(count) for _ in range(samples)) / count
