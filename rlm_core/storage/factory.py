"""Chooses the adapters that the settings name, and checks the stored format."""

from contextlib import suppress

from rlm_core.errors import Conflict, NewerFormat, RlmError, Unavailable
from rlm_core.settings import Settings
from rlm_core.storage.overflow import OverflowRecords
from rlm_core.storage.port import ABSENT, BlobStore, Key, Put, RecordStore

FORMAT_VERSION = 1
# Every format keeps this record here, so that any release can tell what it is looking at.
FORMAT_KEY = Key("meta", "format")


def open_storage(settings: Settings) -> tuple[RecordStore, BlobStore]:
    if settings.table and settings.bucket:
        records, blobs = _cloud(settings.table, settings.bucket)
    else:
        records, blobs = _embedded(settings)
    try:
        _check_format(records)
    except RlmError:
        records.close()
        raise
    return OverflowRecords(records, blobs), blobs


def _cloud(table: str, bucket: str) -> tuple[RecordStore, BlobStore]:
    from rlm_core.storage.dynamodb import DynamoRecords
    from rlm_core.storage.s3 import S3Blobs

    return DynamoRecords(table), S3Blobs(bucket)


def _embedded(settings: Settings) -> tuple[RecordStore, BlobStore]:
    from rlm_core.storage.folder import FolderBlobs
    from rlm_core.storage.sqlite import SqliteRecords

    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        advice = "Set RLM_HOME to a folder that you can write."
        raise Unavailable(f"Can't make the data folder {settings.home}: {error.strerror}. {advice}") from None
    return SqliteRecords(settings.home / "records.db"), FolderBlobs(settings.home / "blobs")


def _check_format(records: RecordStore) -> None:
    if (record := records.get(FORMAT_KEY)) is None:
        with suppress(Conflict):
            records.commit([Put(FORMAT_KEY, {"version": FORMAT_VERSION}, expect=ABSENT)])
    elif record.data["version"] > FORMAT_VERSION:
        raise NewerFormat(
            f"This data has format {record.data['version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade rlm-memory. The data was not touched."
        )
