"""The ids of logs that are no project's. A personal one's says whose it is, and what it is about."""

import hashlib

# Holds the global summary. It has a log like any project, but no aliases.
GLOBAL_ID = "global"
_PREFIX = "personal."


def personal_prefix(member: str) -> str:
    return f"{_PREFIX}{hashlib.sha256(member.encode()).hexdigest()[:32]}."


def is_personal(log_id: str) -> bool:
    return log_id.startswith(_PREFIX)


def project_id_of(log_id: str) -> str:
    """The project that a log is about: itself, unless it is personal."""
    return log_id.split(".", 2)[-1] if is_personal(log_id) else log_id
