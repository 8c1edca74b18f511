"""Reads and changes job records. Every change is conditional on the version that was read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from rlm_core import limits
from rlm_core.batches import batched
from rlm_core.errors import Conflict
from rlm_core.jobs.record import UNFINISHED, Job, is_chore, job_key, member_partition, part_key, partition
from rlm_core.storage.conditional_update import while_contended
from rlm_core.storage.port import ABSENT, Delete, Key, Put, Record, RecordStore
from rlm_core.text import Json

_JOBS_READ_AT_ONCE = 30


class JobStore:
    def __init__(self, records: RecordStore) -> None:
        self._records = records

    def add(self, job: Job, payload: Json) -> None:
        lists = [UNFINISHED] if is_chore(job.id) else [UNFINISHED, member_partition(job.member)]
        listed = [Put(Key(name, job.id), {}, expires_at=job.expires_at) for name in lists]
        self._records.commit([*job.saving(ABSENT), job.part("payload", payload), *listed])

    def get(self, job_id: str) -> Job | None:
        record = self._records.get(job_key(job_id))
        return Job.model_validate(record.data) if record else None

    def newest_first(self, *, chores: bool, after: str | None) -> Iterator[Job]:
        records = self._records.range(partition(chores=chores), after=after, reverse=True)
        return (Job.model_validate(record.data) for record in records)

    def of_member(self, member: str, after: str | None) -> Iterator[Job]:
        """Newest first, without chores."""
        return self._listed(self._records.range(member_partition(member), after=after, reverse=True))

    def unfinished(self) -> list[Job]:
        return list(self._listed(self._records.range(UNFINISHED)))

    def _listed(self, listing: Iterable[Record]) -> Iterator[Job]:
        for keys in batched((job_key(record.key.sort) for record in listing), _JOBS_READ_AT_ONCE):
            found = self._records.get_many(keys)
            yield from (Job.model_validate(found[key].data) for key in keys if key in found)

    def part(self, job_id: str, name: str) -> Json | None:
        record = self._records.get(part_key(job_id, name))
        return record.data if record else None

    def pages(self, job_id: str, name: str, after: int = 0) -> Iterator[tuple[int, Json]]:
        start = part_key(job_id, page_name(name, after))
        for record in self._records.range(start.partition, prefix=f"{name}/", after=start.sort):
            yield int(record.key.sort.rpartition("/")[2]), record.data

    def keep_only_result(self, job_id: str) -> None:
        parts = self._records.range(part_key(job_id, "").partition)
        deletes = [Delete(part.key, part.version) for part in parts if part.key.sort != "result"]
        for start in range(0, len(deletes), limits.COMMIT_RECORDS):
            with suppress(Conflict):
                self._records.commit(deletes[start : start + limits.COMMIT_RECORDS])

    @while_contended
    def change(
        self, job_id: str, change: Callable[[Job], Job | None], also: Sequence[Put] = ()
    ) -> Job | None:
        """Store what `change` returns, with `also`. None, from either, means that nothing was written."""
        record = self._records.get(job_key(job_id))
        if record is None or (job := change(Job.model_validate(record.data))) is None:
            return None
        self._records.commit([*job.saving(record.version), *also])
        return job


def page_name(name: str, number: int) -> str:
    return f"{name}/{number:08d}"
