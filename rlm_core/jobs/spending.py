"""What each member of a team may spend on models in a UTC day.

A job draws a slice of the day's allowance ahead of its calls and returns what is left, so concurrent jobs
can't overspend and most calls need no write. A worker that dies keeps its slice until the day ends.
"""

import time
from collections.abc import Callable

from rlm_core import clock
from rlm_core.jobs.budget import Amount, BudgetSpent
from rlm_core.settings import Settings
from rlm_core.storage.conditional_update import update
from rlm_core.storage.port import Key, RecordStore
from rlm_core.text import Json

_DAY_SECONDS = 86_400
KEPT_DAYS = 90
_SLICES = 50
_ASK_AGAIN_SECONDS = 1.0
_NOTHING = {"calls": 0, "tokens": 0, "cost_usd": 0.0, "reserved_tokens": 0, "reserved_cost_usd": 0.0}


def _day(days_ago: int = 0) -> str:
    return clock.timestamp(clock.now() - days_ago * _DAY_SECONDS)[:10]


def spending(records: RecordStore, days: int) -> list[Json]:
    """A row for each day and member, newest first."""
    rows = []
    for record in records.range("spending", after=_day(days - 1)):
        day, _, member = record.key.sort.partition("/")
        rounded = {name: round(value, 6) for name, value in record.data.items()}
        rows.append({"day": day, "member": member, **rounded})
    return sorted(rows, key=lambda row: row["day"], reverse=True)


class DailyAllowance:
    def __init__(self, settings: Settings, records: RecordStore, member: str) -> None:
        self._records = records
        self._key = Key("spending", f"{_day()}/{member}")
        self._daily = Amount(0, settings.daily_tokens, settings.daily_cost_usd)
        self._drawn = Amount()
        # The last total that was refused: the calls waiting behind it needn't each ask the store.
        self._refused: tuple[float, Amount, BudgetSpent] | None = None

    def cover(self, total: Amount) -> BudgetSpent | None:
        if _covers(self._drawn, total):
            return None
        if self._refused and time.monotonic() < self._refused[0] and _covers(total, self._refused[1]):
            return self._refused[2]
        try:
            self._draw(total - self._drawn)
        except BudgetSpent as refusal:
            self._refused = time.monotonic() + _ASK_AGAIN_SECONDS, total, refusal
            return refusal
        return None

    def close(self, spent: Amount) -> None:
        if self._drawn != Amount():
            self._update(lambda row: _added(row, spent, Amount() - self._drawn))
            self._drawn = Amount()

    def _draw(self, short: Amount) -> None:
        granted = Amount()

        def take(row: Json) -> Json:
            nonlocal granted
            tokens = self._daily.tokens - row["tokens"] - row["reserved_tokens"]
            cost = self._daily.cost_usd - row["cost_usd"] - row["reserved_cost_usd"]
            if short.tokens > max(tokens, 0):
                raise BudgetSpent("daily_tokens", self._daily.tokens)
            if short.cost_usd > max(cost, 0):
                raise BudgetSpent("daily_cost_usd", self._daily.cost_usd)
            granted = Amount(
                tokens=int(_slice(short.tokens, self._daily.tokens, tokens)),
                cost_usd=_slice(short.cost_usd, self._daily.cost_usd, cost),
            )
            return _added(row, Amount(), granted)

        self._update(take)
        self._drawn += granted

    def _update(self, change: Callable[[Json], Json]) -> None:
        expires_at = int(clock.now()) + KEPT_DAYS * _DAY_SECONDS
        update(self._records, self._key, lambda row: change(row or _NOTHING), expires_at)


def _covers(amount: Amount, other: Amount) -> bool:
    return amount.tokens >= other.tokens and amount.cost_usd >= other.cost_usd


def _slice(short: float, daily: float, left: float) -> float:
    return min(short + daily / _SLICES, left) if short > 0 else 0


def _added(row: Json, spent: Amount, reserved: Amount) -> Json:
    return {
        "calls": row["calls"] + spent.calls,
        "tokens": row["tokens"] + spent.tokens,
        "cost_usd": row["cost_usd"] + spent.cost_usd,
        "reserved_tokens": max(row["reserved_tokens"] + reserved.tokens, 0),
        "reserved_cost_usd": max(row["reserved_cost_usd"] + reserved.cost_usd, 0.0),
    }
