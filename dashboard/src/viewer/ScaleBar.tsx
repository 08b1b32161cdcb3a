const LONGEST_PX = 140;

export function ScaleBar({ scale, pixelNm }: { scale: number; pixelNm?: number | null }) {
  const perScreenPixel = (pixelNm ?? 1) / scale;
  const longest = LONGEST_PX * perScreenPixel;
  const decade = 10 ** Math.floor(Math.log10(longest));
  const length = decade * ([5, 2].find((digit) => digit * decade <= longest) ?? 1);
  const [size, unit] = !pixelNm
    ? [1, "px"]
    : length >= 1e6
      ? [1e6, "mm"]
      : length >= 1e3
        ? [1e3, "µm"]
        : [1, "nm"];
  return (
    <div
      className="plate"
      role="img"
      aria-label="Scale bar"
      style={{ left: 8, bottom: 8, textAlign: "center" }}
    >
      {Number((length / size).toPrecision(1))} {unit}
      <div
        style={{ width: length / perScreenPixel, height: 4, marginBottom: 2, background: "white" }}
      />
    </div>
  );
}
