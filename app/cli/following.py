"""Waits for a session with a progress bar, and says how it stands."""

import typer

from app.cli.progress import progress_bar
from app.cli.terminal import Exit, dose, duration, saving, show, tell
lazy from dwellwise import Session
lazy from dwellwise.wire.sessions import SessionInfo, Usage
lazy from dwellwise.wire.targeted import MissedShare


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
        facts |= _spent(info, usage)
    if missed := info.missed_share:
        facts |= _missed(missed, info.settings["trial"])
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


def _spent(info: SessionInfo, usage: Usage) -> dict[str, str]:
    facts = {}
    if usage.dwell_us:
        facts["full dose"] = dose(usage.dwell_us, info.settings["full_scans"])
    if usage.mean_dwell_us and usage.mean_scans:
        facts["mean dose"] = dose(usage.mean_dwell_us, usage.mean_scans)
    source = "measured" if usage.is_measured else "estimated from the instrument's declared costs"
    facts["time"] = f"{duration(usage.instrument_s)}, {source}"
    if usage.is_measured:
        facts["waiting"] = f"{duration(usage.waiting_s)} of that, between scans"
    if not info.settings["trial"]:
        facts["against uniform"] = f"{saving(usage.saved_s)} of {duration(usage.uniform_s)}"
    elif usage.would_save_s is not None:
        verb = "lost" if usage.would_save_s < 0 else "saved"
        facts[f"would have {verb}"] = (
            f"{duration(abs(usage.would_save_s))} of {duration(usage.uniform_s)} by adapting, "
            "an estimate"
        )
    return facts


def _missed(missed: MissedShare, is_trial: bool) -> dict[str, str]:
    found = f"{missed.estimate:.1%} of target pixels ({missed.low:.1%} to {missed.high:.1%})"
    verdict = "; more than tolerated" * missed.flagged
    if is_trial:
        return {"would have missed": f"{found} by adapting, an estimate{verdict}"}
    found += f", by {missed.audited_patches} audit tiles"
    return {
        "missed": (found if missed.checked else "nothing has been checked yet") + verdict,
        "expected": f"{missed.predicted:.1%} missed, by the scorer's own belief",
    }
