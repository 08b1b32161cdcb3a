import type { SVGProps } from "react";

import type { Wire } from "../api/client";

/** Rows [top, bottom) and columns [a, b). */
export type Box = Wire["Region"];

/** Okabe and Ito's, which stay distinct with any colour blindness. */
export const COLOURS = {
  orange: "#e69f00",
  sky: "#56b4e9",
  green: "#009e73",
  yellow: "#f0e442",
  blue: "#0072b2",
  vermilion: "#d55e00",
  purple: "#cc79a7",
};

export function Boxes({ boxes, ...style }: { boxes: Box[] } & SVGProps<SVGPathElement>) {
  return (
    <path
      d={boxes.map(({ top, bottom, a, b }) => `M${a} ${top}H${b}V${bottom}H${a}Z`).join("")}
      {...style}
    />
  );
}
