"""The authenticated identity of a request, and its role in an arena."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from leitai.config.file import Config
from leitai.config.schema import DEFAULT_ARENA_NAME
from leitai.core.errors import ForbiddenError, UnauthenticatedError
from leitai.core.votes import ROLES, Role
from leitai.runtime.catalog import StoredArena


@dataclass(frozen=True)
class Principal:
    """The identity that a token represents. `voter` is None for a request without a token.

    The `require_` methods raise `UnauthenticatedError` for a principal that has no role at all, and
    `ForbiddenError` for one whose roles are insufficient. The field names are keys of the JSON that
    `leitai.auth.token_cache` stores in Redis.
    """

    voter: str | None = None
    name: str | None = None
    roles: Mapping[int | None, Role] = field(default_factory=dict)
    """The role by arena id. The key None stands for every arena."""
    grants: Mapping[str, str | None] = field(default_factory=dict)
    """The id of each active grant, with the id of the invitation that created it, if any."""
    expires: float = float("inf")
    """The Unix time at which the token or the first of its grants expires."""

    @property
    def is_owner(self) -> bool:
        """Whether the principal is an admin of every arena."""
        return self.roles.get(None) == "admin"

    def find_role(self, arena: StoredArena, config: Config) -> Role | None:
        """Return the highest role in `arena` under `config.access`, or None without access."""
        is_public = arena.settings.public
        if is_public is None:
            is_public = arena.name == DEFAULT_ARENA_NAME
        roles = [self.roles.get(arena.id), self.roles.get(None)]
        if config.access == "local" or (config.access == "public" and is_public):
            roles.append("voter")
        return next((role for role in reversed(ROLES) if role in roles), None)

    def require_role(self, required_role: Role, arena: StoredArena, config: Config) -> Role:
        """Return the result of `find_role`, or raise if it is lower than `required_role`."""
        role = self.find_role(arena, config)
        if role is not None and ROLES.index(role) >= ROLES.index(required_role):
            return role
        if self.roles:
            raise ForbiddenError(
                "This request requires the {role} role in the arena {arena!r}.",
                code="role_required",
                role=required_role,
                arena=arena.name,
            )
        raise UnauthenticatedError(
            "This request requires the {role} role in the arena {arena!r}. "
            "Open your invitation link, or send a token from `leitai token`.",
            code="role_sign_in_required",
            role=required_role,
            arena=arena.name,
        )

    def require_any_role(self) -> None:
        """Raise unless the principal has a role in at least one arena."""
        if not self.roles:
            raise UnauthenticatedError(
                "This request requires an invitation. "
                "Open your invitation link, or send a token from `leitai token`.",
                code="invitation_required",
            )

    def require_admin_in_any_arena(self) -> None:
        """Raise unless the principal is an admin of at least one arena."""
        if "admin" in self.roles.values():
            return
        if self.roles:
            raise ForbiddenError("This request requires an admin token.", code="admin_required")
        raise UnauthenticatedError(
            "This request requires an admin token. "
            "Open your invitation link, or send a token from `leitai token`.",
            code="admin_sign_in_required",
        )

    def require_owner(self) -> None:
        """Raise unless the principal is an admin of every arena."""
        if self.is_owner:
            return
        if self.roles:
            raise ForbiddenError(
                "This request requires an admin token for every arena.", code="owner_required"
            )
        raise UnauthenticatedError(
            "This request requires an admin token for every arena. "
            "Open your invitation link, or send a token from `leitai token`.",
            code="owner_sign_in_required",
        )


@dataclass(frozen=True)
class ArenaMember:
    """The key of a voter who is authorized for `arena`, with their role in it."""

    voter: str
    role: Role
    arena: StoredArena
