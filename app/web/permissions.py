"""Who may call which route. A route that says nothing is for admins alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute, compile_path

from canthus.app.api_keys import Role


@dataclass(frozen=True)
class Permission:
    roles: frozenset[Role] = frozenset([Role.ADMIN])
    needs_key: bool = True
    from_any_site: bool = False

    def __call__[Endpoint: Callable[..., Any]](self, endpoint: Endpoint) -> Endpoint:
        """As a decorator, it goes under the route's own."""
        vars(endpoint)["permission"] = self
        return endpoint


for_admins = Permission()
for_viewers = Permission(frozenset([Role.ADMIN, Role.VIEWER]))
for_identifiers = Permission(frozenset([Role.ADMIN, Role.IDENTIFY_ONLY]))
for_posters = Permission(frozenset([Role.ADMIN, Role.POST_ONLY]))
for_every_key = Permission(frozenset(Role))
for_anyone = Permission(needs_key=False)
for_signed_links = Permission(needs_key=False, from_any_site=True)
"""The route has to check a secret in its own address. Other sites may show what it gives."""


class Permissions:
    """Finds a request's permission before it is routed, and so before its body is read."""

    def __init__(self, routes: Sequence[BaseRoute]) -> None:
        self._routes = [
            (compile_path(route.path)[0], route.methods, _permission_of(route.endpoint))
            for route in iter_route_contexts(routes)
            if route.path and route.methods
        ]

    def of(self, method: str, path: str) -> Permission:
        """That of the first route that matches, as the router chooses."""
        if path.startswith("/static/") or path == "/openapi.json":
            return for_every_key
        for pattern, methods, permission in self._routes:
            if method in methods and pattern.match(path):
                return permission
        return for_admins


def _permission_of(endpoint: object) -> Permission:
    return getattr(endpoint, "permission", for_admins)
