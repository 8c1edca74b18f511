from dataclasses import dataclass
from typing import Literal, get_args

from rlm_core.errors import Forbidden

Role = Literal["reader", "writer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Caller:
    member: str
    role: Role = "admin"
    # Project ids. None means every project.
    projects: frozenset[str] | None = None
    # True when the call came with a token, so other people share this server.
    on_team: bool = False

    def has(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role) -> None:
        if not self.has(role):
            raise Forbidden(f"This needs the {role} role, and your token has {self.role}.", "Ask an admin.")

    def sees(self, project_id: str) -> bool:
        return self.projects is None or project_id in self.projects

    def require_project(self, project_id: str) -> None:
        if not self.sees(project_id):
            raise Forbidden("Your token doesn't cover this project.", "Ask an admin for one that does.")

    def require_all_projects(self, action: str) -> None:
        if self.projects is not None:
            raise Forbidden(f"A token limited to some projects can't {action}.", "Ask an admin.")


# The author of what the server writes by itself, such as digests.
SYSTEM = Caller("rlm")
