"""Bearer tokens. Only a hash of each is stored, so a copy of the store signs nobody in."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from rlm_core import clock, limits
from rlm_core.access.caller import SYSTEM, Caller, Role
from rlm_core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from rlm_core.settings import Settings
from rlm_core.storage.port import ABSENT, Key, Put, RecordStore

if TYPE_CHECKING:
    from rlm_core.access.oidc import Issuer


_PARTITION = "tokens"
_TOKEN = re.compile(r"rlm_([0-9a-f]{12})_[0-9a-f]{48}")
# No colon: that marks the members whom an OIDC issuer names.
_MEMBER = re.compile(r"\w[\w.@+-]{0,99}")


class Token(BaseModel, frozen=True, extra="allow", defer_build=True):
    id: str
    member: str
    role: Role
    # Project ids. None means every project.
    projects: list[str] | None
    created_at: str
    created_by: str
    expires_at: str | None
    revoked_at: str | None = None
    # The secret is 192 random bits, so a slow hash would add nothing.
    sha256: str = Field(repr=False)

    @property
    def status(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and clock.seconds_of(self.expires_at) <= clock.now() else "active"


class Tokens:
    def __init__(self, settings: Settings, records: RecordStore) -> None:
        self._settings = settings
        self._records = records
        # By id, with the time of reading. Only tokens that exist get in, so strangers can't fill it.
        self._cache: dict[str, tuple[float, Token]] = {}

    def create(
        self,
        caller: Caller,
        member: str,
        role: Role,
        projects: Collection[str] | None = None,
        days: float | None = None,
    ) -> tuple[Token, str]:
        """The record and the secret, which is never seen again. With no projects given, the caller's own."""
        if not _MEMBER.fullmatch(member) or member == SYSTEM.member:
            raise InvalidInput(
                f"Name the member with letters, digits and . _ @ + -, and not {SYSTEM.member!r}."
            )
        projects = projects or caller.projects
        for project_id in projects or ():
            caller.require_project(project_id)
        if caller.projects is not None and not _MEMBER.fullmatch(caller.member):
            raise Forbidden(
                "An admin of some projects can't make tokens by single sign-on.", "Ask a full admin."
            )
        if not _may_speak_for(caller, member):
            raise Forbidden(
                "An admin of some projects names its members after itself.", f"Try {caller.member}+{member}."
            )
        token_id = secrets.token_hex(6)
        secret = f"rlm_{token_id}_{secrets.token_hex(24)}"
        token = Token(
            id=token_id,
            member=member,
            role=role,
            projects=None if projects is None else sorted(set(projects)),
            created_at=clock.timestamp(),
            created_by=caller.member,
            expires_at=clock.timestamp(clock.now() + days * 86_400) if days else None,
            sha256=_hash(secret),
        )
        self._records.commit([Put(Key(_PARTITION, token.id), token.model_dump(), expect=ABSENT)])
        return token, secret

    def managed_by(self, caller: Caller) -> list[Token]:
        tokens = (Token.model_validate(record.data) for record in self._records.range(_PARTITION))
        return sorted((token for token in tokens if _manages(caller, token)), key=lambda t: t.created_at)

    def revoke(self, caller: Caller, token_id: str) -> Token:
        """Takes an id, or the whole token, which is what someone who finds a leak has."""
        whole = _TOKEN.fullmatch(token_id)
        token = self._read(whole[1] if whole else token_id)
        if token is None or not _manages(caller, token):
            raise NotFound("No token has that id.", "Run `rlm token list`.")
        if not token.revoked_at:
            token = token.model_copy(update={"revoked_at": clock.timestamp()})
            self._records.commit([Put(Key(_PARTITION, token.id), token.model_dump())])
        self._cache.pop(token.id, None)
        return token

    def authenticate(self, secret: str) -> Caller:
        if self._settings.oidc_issuer and secret.count(".") == 2:
            return self._issuer.authenticate(secret)
        parts = _TOKEN.fullmatch(secret)
        token = self._recent(parts[1]) if parts else None
        if token is None or not hmac.compare_digest(token.sha256, _hash(secret)):
            raise Unauthenticated(
                "This token is not known here.", "Check that it is whole, or ask an admin for one."
            )
        if token.status != "active":
            raise Unauthenticated(f"This token is {token.status}.", "Ask an admin for a new one.")
        projects = None if token.projects is None else frozenset(token.projects)
        return Caller(token.member, token.role, projects, on_team=True)

    @cached_property
    def _issuer(self) -> "Issuer":
        from rlm_core.access.oidc import Issuer

        return Issuer(self._settings)

    def _recent(self, token_id: str) -> Token | None:
        now = clock.now()
        if (cached := self._cache.get(token_id)) and 0 <= now - cached[0] < limits.TOKEN_CACHE_SECONDS:
            return cached[1]
        if token := self._read(token_id):
            self._cache[token_id] = now, token
        return token

    def _read(self, token_id: str) -> Token | None:
        record = self._records.get(Key(_PARTITION, token_id))
        return Token.model_validate(record.data) if record else None


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _may_speak_for(caller: Caller, member: str) -> bool:
    """A member owns contexts, jobs and kernels in any project, so a token in their name would reach those."""
    return caller.projects is None or f"{member}+".startswith(f"{caller.member}+")


def _manages(caller: Caller, token: Token) -> bool:
    return caller.projects is None or (token.projects is not None and caller.projects >= set(token.projects))
