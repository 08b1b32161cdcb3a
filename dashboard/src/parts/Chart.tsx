import "uplot/dist/uPlot.min.css";

import { useComputedColorScheme } from "@mantine/core";
import { useElementSize, useMergedRef } from "@mantine/hooks";
import { useEffect, useRef } from "react";
import uPlot from "uplot";

import { COLOURS } from "../viewer/shapes";
import { figure } from "./format";

interface Props {
  label: string;
  xLabel: string;
  x: number[];
  lines: { label: string; y: (number | null)[] }[];
  /** From zero, and none where a value is null. */
  asBars?: boolean;
}

const STROKES = [COLOURS.blue, COLOURS.orange, COLOURS.green, COLOURS.purple, COLOURS.vermilion];
const DASHES = [[], [8, 3], [2, 3], [10, 3, 2, 3]]; // so that no line is told by colour alone
const BARS = uPlot.paths.bars!({ size: [1] });

export function Chart({ label, xLabel, x, lines, asBars }: Props) {
  const { ref: measured, width } = useElementSize<HTMLDivElement>();
  const box = useRef<HTMLDivElement>(null);
  const ref = useMergedRef(measured, box);
  const stroke = useComputedColorScheme() === "dark" ? "#c9c9c9" : "#333";
  useEffect(() => {
    if (!width) return;
    const axis = { stroke, grid: { stroke: "#8883", width: 1 } };
    const value = (_: uPlot, y: number | null) => (y == null ? "" : figure(y));
    const chart = new uPlot(
      {
        width,
        height: 200,
        scales: { x: { time: false }, ...(asBars && { y: { range: [0, null] } }) },
        legend: { live: false, show: lines.length > 1 },
        cursor: { show: false },
        axes: [{ ...axis, label: xLabel, size: 30, labelSize: 18 }, axis],
        series: [
          {},
          ...lines.map(({ label }, at) => ({
            label,
            value,
            stroke: STROKES[at % STROKES.length],
            dash: DASHES[at % DASHES.length],
            width: 2,
            spanGaps: true,
            points: { show: !asBars && x.length < 30 },
            ...(asBars && { paths: BARS, fill: STROKES[0], width: 0 }),
          })),
        ],
      },
      [x, ...lines.map(({ y }) => y)],
      box.current!,
    );
    return () => chart.destroy();
  }, [width, stroke, JSON.stringify([x, lines])]);
  return (
    <div ref={ref} role="img" aria-label={label} style={{ minHeight: 200, overflow: "hidden" }} />
  );
}
