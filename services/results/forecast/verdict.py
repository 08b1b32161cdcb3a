"""Whether adapting pays, in a sentence."""

from dwellwise.wire.forecasts import Forecast

WORTHWHILE = 0.15  # of the uniform run. A smaller saving lies within the forecast's own error


def judge(forecast: Forecast, command_hours: float) -> tuple[bool, str]:
    """`command_hours` is the part of `hours` that commands and lines cost beyond the beam."""
    saved = 1 - 1 / forecast.speedup
    if saved >= WORTHWHILE:
        return True, f"Adapting should pay: it saves about {saved:.0%} of the time."
    if saved > 0.005:
        outcome = f"it saves only about {saved:.0%} of the time"
    else:
        outcome = f"it takes about {-saved:.0%} longer" if saved < -0.005 else "it saves no time"
    return False, f"Adapting will not pay: {outcome}, because {_cause(forecast, command_hours)}."


def _cause(forecast: Forecast, command_hours: float) -> str:
    scanning_hours = forecast.hours - forecast.cutting_hours
    if forecast.cutting_hours > scanning_hours:
        return f"cutting takes {forecast.cutting_hours / forecast.hours:.0%} of the run"
    if forecast.waiting_hours > scanning_hours / 3:
        return "the server needs longer to decide than the beam would save"
    if command_hours > WORTHWHILE * scanning_hours:
        return "this instrument's commands and lines cost more than the beam would save"
    return "the targets, and the boxes or doubts around them, fill most of the frame"
