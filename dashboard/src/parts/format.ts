export const figure = (value: number) =>
  value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const percent = (share: number) => `${(100 * share).toFixed(1)}%`;

export const dwell = (us?: number | null) => (us == null ? "–" : `${figure(us)} µs`);

export const count = (n: number, noun: string) =>
  `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds: number) {
  const size = Math.abs(seconds);
  if (size < 120) return `${figure(seconds)} s`;
  return size < 7200 ? `${figure(seconds / 60)} min` : `${figure(seconds / 3600)} h`;
}

export const moment = (iso: string) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The server's messages begin in lower case, or with a file's name, which must not change. */
export const sentence = (text: string) =>
  text.replace(/^[a-z](?=[a-z]*\b[ ,]|[a-z]*$)/, (first) => first.toUpperCase());
