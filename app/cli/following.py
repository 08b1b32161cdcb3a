"""Waits for a session with a progress bar, and says how it stands."""

import typer

from app.cli.progress import progress_bar
from app.cli.terminal import Exit, duration, show, tell
lazy from dwellwise import Session
lazy from dwellwise.wire.sessions import SessionInfo


def follow(session: Session) -> SessionInfo:
    """Until it ends or pauses. An interrupt ends only the waiting."""
    try:
        with progress_bar("Acquiring") as advance:
            info = session.wait(lambda info: advance(info.slices_done / max(info.slices, 1)))
    except KeyboardInterrupt:
        tell("note", [f"the session goes on; `dwellwise sessions pause {session.id}` pauses it"])
        raise typer.Exit(Exit.INTERRUPTED) from None
    tell("warning", dict.fromkeys(e.message for e in session.events() if e.kind == "warning"))
    return info


def report_end(info: SessionInfo, as_json: bool) -> None:
    show_session(info, as_json)
    if info.state != "finished":
        raise typer.Exit(Exit.PAUSED if info.state == "paused" else Exit.STOPPED)


def show_session(info: SessionInfo, as_json: bool) -> None:
    facts: dict[str, object] = {
        "id": info.id,
        "name": info.name,
        "state": f"{info.state}: {info.reason}" if info.reason else info.state,
        "policy": info.settings.get("policy", info.kind),
        "scorer": info.settings.get("scorer"),
    }
    if usage := info.usage:
        facts["slices"] = f"{info.slices_done} of {info.slices}"
        facts["dose"] = usage.mean_scans and f"{usage.mean_scans:.1f} scans a pixel"
        facts["time"] = f"{duration(usage.instrument_s)}, and {duration(usage.saved_s)} saved"
    if missed := info.missed_share:
        found = (
            f"{missed.estimate:.1%} of target pixels ({missed.low:.1%} to {missed.high:.1%}), "
            f"by {missed.audited_patches} audit tiles"
        )
        found = found if missed.checked else "nothing has been checked yet"
        facts["missed"] = found + "; more than tolerated" * missed.flagged
        facts["expected"] = f"{missed.predicted:.1%} missed, by the scorer's own belief"
    for flaw, slices in info.flawed_slices.items():
        facts[flaw] = f"slice{'s' * (len(slices) > 1)} {', '.join(map(str, slices))}"
    changes = [
        (
            "changed",
            f"from slice {c.slice}: scorer {c.scorer or 'built in'}, always {len(c.always)}",
        )
        for c in info.changes
    ]
    show(info, as_json, [*(row for row in facts.items() if row[1] is not None), *changes])
