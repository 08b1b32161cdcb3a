"""Whether adapting pays, in a sentence."""

from dwellwise.wire.forecasts import Forecast
from dwellwise.wire.sessions import SessionSettings
from services.results.forecast.spending import Spending

WORTHWHILE = 0.15  # of the uniform run. A smaller saving lies within the forecast's own error
FAR_OVER = 2  # times the tolerated misses


def judge(
    forecast: Forecast, settings: SessionSettings, spending: Spending, unfamiliar: float
) -> tuple[bool, str]:
    """`unfamiliar` is the share of the tissue that the scorer does not know."""
    saved, instrument = 1 - 1 / forecast.speedup, settings.instrument
    if saved >= WORTHWHILE and forecast.miss_rate > FAR_OVER * settings.miss_rate:
        return False, (
            f"Adapting will not pay: it saves about {saved:.0%} of the time, but "
            f"{forecast.miss_rate:.0%} of the target pixels get under half the full dose."
        )
    if saved >= WORTHWHILE:
        return True, f"Adapting should pay: it saves about {saved:.0%} of the time."
    if saved > 0.005:
        outcome = f"it saves only about {saved:.0%} of the time"
    else:
        outcome = f"it takes about {-saved:.0%} longer" if saved < -0.005 else "it saves no time"

    scanning_s = spending.scanning_s(instrument)
    if forecast.cutting_hours > forecast.hours / 2:
        cause = f"cutting takes {forecast.cutting_hours / forecast.hours:.0%} of the run"
    elif unfamiliar > 0.5:
        cause = "the scorer does not know this tissue"
    elif spending.waiting_s > scanning_s / 2:
        cause = "the server needs longer to decide than the beam would save"
    elif instrument.seconds(spending.pixel_scans, 0) < 0.7 * scanning_s:
        cause = "this instrument's commands and lines cost more than the beam would save"
    elif not instrument.masks:
        cause = (
            "the gaps between the targets are too small to repay a command of "
            f"{instrument.command_overhead_ms:.4g} ms for each rectangle"
        )
    else:
        cause = "the areas that need the full dose fill most of the frame"
    return False, f"Adapting will not pay: {outcome}, because {cause}."
