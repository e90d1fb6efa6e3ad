"""How many calls a caller may make in a period. Each process counts for itself."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
SWEEP_SECONDS = 60


class Rate(NamedTuple):
    calls: int
    period: str

    @classmethod
    def parse(cls, text: str) -> "Rate":
        """From text such as `600/minute`, which the manifest's schema has checked."""
        calls, _, period = text.partition("/")
        return cls(int(calls), period.strip())

    def __str__(self) -> str:
        return f"{self.calls}/{self.period}"


class RateLimiter:
    """A sliding window: no stretch of one period holds more than the rate's calls."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._expiries: dict[Hashable, deque[float]] = {}
        """For each caller, when each of their recent calls stops counting."""
        self._next_sweep = clock() + SWEEP_SECONDS

    def take(self, caller: Hashable, rate: Rate) -> float:
        """Count a call and return 0; or, over the rate, count nothing and return the wait."""
        with self._lock:
            now = self._clock()
            if now >= self._next_sweep:
                self._forget_idle(now)
            expiries = self._expiries.setdefault((caller, rate.period), deque())
            while expiries and expiries[0] <= now:
                expiries.popleft()
            if len(expiries) >= rate.calls:
                return expiries[-rate.calls] - now
            expiries.append(now + PERIODS[rate.period])
            return 0

    def _forget_idle(self, now: float) -> None:
        self._next_sweep = now + SWEEP_SECONDS
        for key, expiries in list(self._expiries.items()):
            if expiries[-1] <= now:
                del self._expiries[key]
