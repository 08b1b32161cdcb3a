"""The paper's figures 2 and 3, and error against dose."""

from collections.abc import Sequence
from itertools import cycle, groupby

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from dwellwise.wire.localisations import Gains
from services.benchmark.table import FULL_SCANS, Method
from services.files.tables import Row

ERROR_TICKS = (2, 4, 8, 16, 32, 64)  # grey levels


def gain_curves(gains: Gains) -> Figure:
    """Figure 2 (right), with φ beside it."""
    figure = Figure((10, 4), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2)
    for each in gains.types:
        for axes, curve, peak in (
            (left, each.information, each.capacity),
            (right, each.gain, each.best_gain),
        ):
            [line] = axes.plot(gains.u, curve, label=f"k = {each.k}, W = {each.cost:g}")
            axes.plot(each.best_u, peak, "o", color=line.get_color())
    left.set(title="Information; dots mark u* and the capacity", ylabel="φ(u, k), bits")
    right.set(title=f"Gain; G* = {gains.best_gain:.3g} at k = {gains.best_k}", ylabel="G(u, k)")
    figure.supxlabel("u: the probability that the target lies within the interval", size="medium")
    right.legend()
    return figure


def acquisition(
    title: str, truth: np.ndarray, targets: np.ndarray, image: np.ndarray, scans: np.ndarray
) -> Figure:
    """Figure 3: the scanned image, its log pixel error, and the scans of each pixel."""
    aspect = float(np.clip(truth.shape[0] / truth.shape[1], 0.3, 2))
    figure = Figure((16, 5 * aspect + 1.4), dpi=130, layout="constrained")
    panels = [
        ("Scanned image", image, "gray", (0, 255), "grey level"),
        ("Log pixel error", np.abs(image - truth) + 0.5, "gray", None, "grey levels"),
        ("Scans of each pixel", scans, "inferno", (0, FULL_SCANS), "scans"),
    ]
    for axes, (name, values, colours, span, unit) in zip(
        figure.subplots(1, 3), panels, strict=True
    ):
        shown = axes.imshow(values, colours, None if span else LogNorm(2, 64), clim=span)
        if targets.any() and not targets.all() and min(targets.shape) > 1:
            axes.contour(targets, [0.5], colors="red" if colours == "gray" else "c", linewidths=0.7)
        axes.set(title=name, xticks=[], yticks=[])
        bar = figure.colorbar(shown, ax=axes, location="bottom", label=unit, shrink=0.7, pad=0.02)
        if not span:
            bar.set_ticks(ERROR_TICKS, labels=list(map(str, ERROR_TICKS)))
            bar.minorticks_off()
    figure.suptitle(
        f"{title}: {scans.mean():.0f} scans a pixel, with simulated noise. Targets are outlined."
    )
    return figure


def error_against_dose(results: Sequence[tuple[Method, Row]]) -> Figure:
    figure = Figure((8, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    for family, group in groupby(results, lambda result: result[0].family):
        methods, rows = zip(*group, strict=True)
        points = [(row["mean_scans"], row["target_error"]) for row in rows]
        papers = [
            (m.published.mean_scans, m.published.target_error) for m in methods if m.published
        ]
        [line] = axes.plot(*np.transpose(points), "o-" if papers else "s", label=family)
        if papers:
            axes.plot(*np.transpose(papers), "o:", color=line.get_color(), markerfacecolor="none")
        else:
            for method, point, rise in zip(methods, points, cycle((7, -14))):
                axes.annotate(
                    method.variant, point, (0, rise), textcoords="offset points", ha="center"
                )
    axes.plot([], [], "o:", color="grey", markerfacecolor="none", label="as published")
    axes.set(xscale="log", yscale="log", title="Error against dose, with simulated noise")
    axes.set(xlabel="mean scans a pixel", ylabel="relative error on targets")
    for axis, steps in ((axes.xaxis, (1, 2, 3, 5)), (axes.yaxis, range(1, 10))):
        axis.set_major_locator(LogLocator(subs=steps))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.margins(0.08)
    axes.legend()
    return figure
