"""Who may use a route. Each says so with `allow`, and one that does not is for admins alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from cachetools import LRUCache
from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from app.http.limits import Limits, RateLimit
from dwellwise.wire.access import DEFAULT_GROUP, Holder, Role
from services.core.errors import ForbiddenError, NotFoundError
from services.platform.access.groups import Belonging, Noun, belonging, confined_to
from services.platform.storage.store import Caller, Store

ADMINS: frozenset[Role] = frozenset({"admin"})
OPERATORS: frozenset[Role] = ADMINS | {"operator"}
VIEWERS: frozenset[Role] = OPERATORS | {"viewer"}
INSTRUMENT: frozenset[Role] = frozenset({"instrument"})

KEPT_SUBJECTS = 4096


@dataclass(frozen=True)
class Access:
    roles: frozenset[Role]
    subject: Noun | Literal["instrument"] | None = None
    """What the path's first parameter names."""
    recorded: Literal["always", "once", "never"] = "always"
    """Unless it is a GET or an exchange. `once` gives a run of like requests one entry."""
    is_exchange: bool = False
    """A session's questions and answers. They have no rate limit, and read no other session."""
    spans_groups: bool = False
    """It counts every group's things, and names none."""

    def __call__[Endpoint: Callable[..., Any]](self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["access"] = self
        return endpoint


allow = Access
"""Goes under a route's own decorator: `@allow(OPERATORS, "session")`."""


class GuardedRoute(APIRoute):
    """Checks before the body is read, which a dependency could not."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        access = getattr(self.endpoint, "access", Access(ADMINS))
        with confined_to(await scope["app"].state.permissions.check(access, scope)):
            await super().handle(scope, receive, send)


def guarded_router(**options: Any) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, **options)


class Permissions:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._rate = store, RateLimit(limits.requests_per_minute)
        self._belongings: LRUCache[tuple[Noun, str], Belonging] = LRUCache(KEPT_SUBJECTS)

    async def check(self, access: Access, scope: Scope) -> str | None:
        """Checks the rate, the role and the group. Gives the group to confine the queries to."""
        state = scope["state"]
        holder = state["holder"]
        if not access.is_exchange:
            self._rate.charge(holder.id)
        if holder.role not in access.roles:
            raise ForbiddenError(
                f"this needs the role {' or '.join(sorted(access.roles))}, "
                f"and the key's is {holder.role}"
            )
        id = next(iter(scope["path_params"].values())) if access.subject else None
        group, is_confined = await self._group(
            holder, scope["method"] in ("GET", "HEAD"), access, id
        )
        state |= {"access": access, "subject": id, "group": group}
        state["caller"] = Caller(holder.name, group or holder.group or DEFAULT_GROUP)
        return group if is_confined else None

    async def _group(
        self, holder: Holder, is_read: bool, access: Access, id: str | None
    ) -> tuple[str | None, bool]:
        """The group for which the request acts, and whether its queries need confining to it."""
        is_instrument = holder.role == "instrument"
        if access.subject == "instrument" and is_instrument and id != holder.name:
            raise ForbiddenError(f"this key is for the instrument {holder.name!r}")
        if id is None or access.subject is None or access.subject == "instrument":
            # What an admin makes is their own group's, and so is all that goes into it.
            if holder.role == "admin" and (is_read or id or access.roles == ADMINS):
                return None, False
            return holder.group, not (is_instrument or access.spans_groups)
        found = await self._belonging(access.subject, id)
        if is_instrument:
            is_reached = found is not None and found.instrument == holder.name
        else:
            is_reached = found is None or found.group == holder.group or holder.role == "admin"
        if not is_reached:
            raise NotFoundError(f"there is no {access.subject} {id!r}")
        # With nothing found, the route finds a scorer by its name, or words the refusal.
        return (found.group, not access.is_exchange) if found else (holder.group, True)

    async def _belonging(self, noun: Noun, id: str) -> Belonging | None:
        found = self._belongings.get((noun, id))
        if not found and (found := await run_in_threadpool(belonging, self._store, noun, id)):
            self._belongings[noun, id] = found
        return found
