"""Bearer tokens. Only a hash of each is stored, so a copy of the store signs nobody in."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from rlm_core import clock, limits
from rlm_core.access.caller import SYSTEM, Caller, Credential, Role
from rlm_core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from rlm_core.settings import Settings
from rlm_core.storage.conditional_update import update, while_contended
from rlm_core.storage.port import ABSENT, Check, Key, Put, RecordStore
from rlm_core.text import Json

if TYPE_CHECKING:
    from rlm_core.access.oidc import Issuer


_PARTITION = "tokens"
_TOKEN = re.compile(r"rlm_([0-9a-f]{12})_[0-9a-f]{48}")
_MEMBER = re.compile(r"\w[\w.@+-]{0,99}")


class Token(BaseModel, frozen=True, extra="allow", defer_build=True):
    id: str
    member: str
    role: Role
    # Project ids. None means every project.
    projects: list[str] | None
    created_at: str
    created_by: str
    # The id of the token that made it. Empty if none did; None in format 1, which didn't record it.
    maker_id: str | None = None
    # Other tokens that rotated it, and so were shown a secret of its.
    rotated_by: list[str] = []
    expires_at: str | None
    revoked_at: str | None = None
    # The secret is 192 random bits, so a slow hash would add nothing.
    sha256: str = Field(repr=False)

    @property
    def status(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and clock.seconds_of(self.expires_at) <= clock.now() else "active"

    @property
    def caller(self) -> Caller:
        projects = None if self.projects is None else frozenset(self.projects)
        return Caller(
            self.member, self.role, projects, True, Credential(self.expires_at, self.id, self.sha256)
        )

    def led_to(self, other: "Token") -> bool:
        if self.id in other.rotated_by:
            return True
        if other.maker_id is not None:
            return other.maker_id == self.id
        could_have = (
            self.role == "admin" and self.created_at < other.created_at and _manages(self.caller, other)
        )
        return could_have and other.created_by == self.member


class Tokens:
    def __init__(self, settings: Settings, records: RecordStore) -> None:
        self._settings = settings
        self._records = records
        # By id, with the time of reading. Only tokens that exist get in, so strangers can't fill it.
        self._cache: dict[str, tuple[float, Token]] = {}

    @while_contended
    def create(
        self,
        caller: Caller,
        member: str,
        role: Role,
        projects: Collection[str] | None = None,
        days: float | None = None,
    ) -> tuple[Token, str]:
        """The record and the secret, which is never seen again. It has at most the caller's reach."""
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
        secret = _new_secret(token_id)
        wanted_expiry = clock.timestamp(clock.now() + days * 86_400) if days else None
        token = Token(
            id=token_id,
            member=member,
            role=role,
            projects=None if projects is None else sorted(set(projects)),
            created_at=clock.timestamp(),
            created_by=caller.member,
            maker_id=caller.credential.token_id,
            expires_at=_earlier(wanted_expiry, caller.credential.expires_at),
            sha256=_hash(secret),
        )
        self._records.commit([Put(_key(token.id), token.model_dump(), ABSENT), *self._still_active(caller)])
        return token, secret

    def managed_by(self, caller: Caller) -> list[Token]:
        return [token for token in self._all() if _manages(caller, token)]

    def descendants(self, token: Token) -> list[Token]:
        """The active tokens that it made or rotated, and so on from those, even through a revoked one."""
        return [other for other in _descendants(token, self._all()) if other.status == "active"]

    def revoke(self, caller: Caller, token_id: str) -> Token:
        """Takes an id, or the whole token, which is what someone who finds a leak has."""
        token = self._read(_id_in(token_id))
        if token is None or not _manages(caller, token):
            raise _unknown_id()

        def revoked(data: Json | None) -> Json:
            assert data
            return data | {"revoked_at": data.get("revoked_at") or clock.timestamp()}

        token = Token.model_validate(update(self._records, _key(token.id), revoked))
        self._cache.pop(token.id, None)
        return token

    def revoke_descendants(self, caller: Caller, token: Token) -> list[Token]:
        revoked: list[Token] = []
        # One of them may make another meanwhile.
        while active := self.descendants(token):
            revoked += [self.revoke(caller, other.id) for other in active]
        return revoked

    @while_contended
    def rotate(self, caller: Caller, token_id: str) -> tuple[Token, str]:
        """A new secret with the same id, rights and expiry, for the caller's token or one it could make."""
        record = self._records.get(_key(_id_in(token_id)))
        is_own = record is not None and record.key.sort == caller.credential.token_id
        if not is_own:
            caller.require("admin")
        if record is None or not _manages(caller, token := Token.model_validate(record.data)):
            raise _unknown_id()
        if token.status != "active":
            raise InvalidInput(f"That token is {token.status}.", "Make another with `rlm token create`.")
        outlives = _earlier(token.expires_at, caller.credential.expires_at) != token.expires_at
        if outlives or not _may_speak_for(caller, token.member):
            raise Forbidden(
                "That token reaches further than yours, so you can't have its new secret.",
                "Revoke it, or have its holder run `rlm token rotate`.",
            )
        secret = _new_secret(token.id)
        rotated_by = sorted({*token.rotated_by, caller.credential.token_id} - {token.id, ""})
        token = token.model_copy(update={"sha256": _hash(secret), "rotated_by": rotated_by})
        checks = self._still_active(caller)
        self._records.commit(
            [Put(record.key, token.model_dump(), record.version), *([] if is_own else checks)]
        )
        self._cache.pop(token.id, None)
        return token, secret

    def authenticate(self, secret: str, origin: str | None = None) -> Caller:
        if self._settings.oidc_issuer and secret.count(".") == 2:
            return self._issuer.authenticate(secret, origin)
        parts = _TOKEN.fullmatch(secret)
        sha256 = _hash(secret) if parts else ""
        return _accepted(self._recent(parts[1], sha256) if parts else None, sha256).caller

    @cached_property
    def _issuer(self) -> "Issuer":
        from rlm_core.access.oidc import Issuer

        return Issuer(self._settings)

    def _still_active(self, caller: Caller) -> list[Check]:
        """A stopped token works for as long as it is cached, but must not leave a successor in that time."""
        if not caller.credential.token_id:
            return []
        record = self._records.get(_key(caller.credential.token_id))
        assert record
        _accepted(Token.model_validate(record.data), caller.credential.sha256)
        return [Check(record.key, record.version)]

    def _recent(self, token_id: str, sha256: str) -> Token | None:
        now = clock.now()
        read_at, cached = self._cache.get(token_id, (now, None))
        # Another hash may be that of a rotation in another process.
        if cached and 0 <= now - read_at < limits.TOKEN_CACHE_SECONDS and cached.sha256 == sha256:
            return cached
        if token := self._read(token_id):
            self._cache[token_id] = now, token
        return token

    def _read(self, token_id: str) -> Token | None:
        record = self._records.get(_key(token_id))
        return Token.model_validate(record.data) if record else None

    def _all(self) -> list[Token]:
        tokens = (Token.model_validate(record.data) for record in self._records.range(_PARTITION))
        return sorted(tokens, key=lambda token: token.created_at)


def _accepted(token: Token | None, sha256: str) -> Token:
    if token is None or not hmac.compare_digest(token.sha256, sha256):
        raise Unauthenticated(
            "This token is not known here.", "Check that it is whole and the newest, or ask an admin for one."
        )
    if token.status != "active":
        raise Unauthenticated(f"This token is {token.status}.", "Ask an admin for a new one.")
    return token


def _descendants(token: Token, among: Sequence[Token]) -> list[Token]:
    found, makers = {token.id: token}, [token]
    while makers:
        maker = makers.pop()
        made = [other for other in among if other.id not in found and maker.led_to(other)]
        found |= {other.id: other for other in made}
        makers += made
    return list(found.values())[1:]


def _key(token_id: str) -> Key:
    return Key(_PARTITION, token_id)


def _id_in(id_or_secret: str) -> str:
    return whole[1] if (whole := _TOKEN.fullmatch(id_or_secret)) else id_or_secret


def _unknown_id() -> NotFound:
    return NotFound("No token has that id.", "Run `rlm token list`.")


def _earlier(*expiries: str | None) -> str | None:
    return min(filter(None, expiries), default=None)


def _new_secret(token_id: str) -> str:
    return f"rlm_{token_id}_{secrets.token_hex(24)}"


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _may_speak_for(caller: Caller, member: str) -> bool:
    """A token in a member's name reaches what they own in any project: notes, contexts, jobs and kernels."""
    return caller.projects is None or f"{member}+".startswith(f"{caller.member}+")


def _manages(caller: Caller, token: Token) -> bool:
    return caller.projects is None or (token.projects is not None and caller.projects >= set(token.projects))
