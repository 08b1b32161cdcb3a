"""Who may use which route. A route that no rule names is for admins alone."""

import re
from dataclasses import dataclass
from typing import Literal

from dwellwise.wire.access import Role
from services.access.groups import Noun

ADMINS: frozenset[Role] = frozenset({"admin"})
OPERATORS: frozenset[Role] = ADMINS | {"operator"}
VIEWERS: frozenset[Role] = OPERATORS | {"viewer"}
INSTRUMENT: frozenset[Role] = frozenset({"instrument"})

KEYLESS = re.compile(
    r"/(|docs|openapi\.json|healthz|readyz|(assets|static-offline-docs|downloads)/.*)"
)
"""They hold no group's data, but for a download, whose address is itself the secret."""


@dataclass(frozen=True)
class Rule:
    methods: str
    path: str
    """A regular expression for what follows /v1. `ID` stands for the subject's part."""
    roles: frozenset[Role]
    noun: Noun | Literal["instrument"] | None = None
    """What the subject is."""
    recorded: Literal["always", "once", "never"] = "always"
    """Unless it is a GET. `once` gives a run of like requests one entry."""
    is_exchange: bool = False
    """A session's questions and answers. They have no rate limit, and read no other session."""
    spans_groups: bool = False
    """It counts every group's things, and names none."""


def _exchange(methods: str, path: str, roles: frozenset[Role]) -> Rule:
    return Rule(methods, path, roles, "session", "never", is_exchange=True)


def _owned(folders: str, noun: Noun) -> tuple[Rule, ...]:
    """A list, its members, and whatever lies under them: viewers read, and operators write."""
    return (
        Rule("GET", f"/({folders})", VIEWERS),
        Rule("POST", f"/({folders})", OPERATORS),
        Rule("GET", f"/({folders})/ID(/.*)?", VIEWERS, noun),
        Rule("POST PUT DELETE", f"/({folders})/ID(/.*)?", OPERATORS, noun),
    )


RULES = (  # the first that matches counts
    _exchange(
        "PUT", "/sessions/ID/(questions/[^/]+/(answer|claim|failure)|cuts/[^/]+)",
        OPERATORS | INSTRUMENT,
    ),
    _exchange("GET", "/sessions/ID/questions", VIEWERS | INSTRUMENT),
    _exchange("PUT", "/(localisations|kspace)/ID/questions/[^/]+/answer", OPERATORS),
    _exchange("GET", "/(localisations|kspace)/ID(/questions)?", VIEWERS),
    Rule("GET", "/sessions/ID", VIEWERS | INSTRUMENT, "session"),
    Rule("GET", "/instruments/ID", VIEWERS | INSTRUMENT, "instrument"),
    Rule("PUT", "/instruments/ID", ADMINS | INSTRUMENT, "instrument"),
    Rule("GET", "/me", VIEWERS | INSTRUMENT),
    Rule("GET", r"/(overview|overview\.csv|instruments|actions)", VIEWERS),
    Rule("GET", "/metrics", VIEWERS, spans_groups=True),
    Rule("POST", "/(forecasts|localisations/gains|sign-in)", VIEWERS, recorded="never"),
    Rule("DELETE", "/sign-in", VIEWERS, recorded="never"),
    Rule("POST", "/sign-in-links", VIEWERS),
    Rule("POST", "/sessions/ID/exports", VIEWERS, "session"),
    Rule("POST", "/specimens/files", OPERATORS),
    Rule("POST PUT", "/specimens/ID/.*", OPERATORS, "specimen", recorded="once"),
    *_owned("sessions|localisations|kspace", "session"),
    *_owned("specimens", "specimen"),
    *_owned("series", "series"),
    *_owned("scorers", "scorer"),
    *_owned("jobs|designs|exports|benchmarks", "job"),
)  # fmt: skip
OTHERWISE = Rule("", "", ADMINS)

_COMPILED = [
    (rule.methods.split(), re.compile("/v1" + rule.path.replace("ID", "(?P<id>[^/]+)")), rule)
    for rule in RULES
]


def rule_for(method: str, path: str) -> tuple[Rule, str | None]:
    """Also gives the subject's id."""
    for methods, pattern, rule in _COMPILED:
        if method in methods and (match := pattern.fullmatch(path)):
            return rule, match.groupdict().get("id")
    return OTHERWISE, None
