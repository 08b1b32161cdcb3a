import { Checkbox } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { api, type Wire } from "../api/client";
import { everyPage } from "../api/lists";
import { count } from "../parts/format";

export const useSeries = () =>
  useQuery({
    queryKey: ["series"],
    queryFn: () => everyPage((query) => api.GET("/v1/series", { params: { query } })),
  });

export const sizeOf = ({ slices, height, width }: Wire["SeriesInfo"]) =>
  `${count(slices, "slice")} of ${height} lines × ${width}`;

/** The budget that an empty field stands for: four times fewer lines than a full scan. */
export const usualLines = (height: number) => Math.ceil(height / 4);

/** What a session and a design both assume of the image. */
export function usePrior() {
  const [values, setValues] = useState({ smooth_phase: true, wavelets: false });
  const box = (name: keyof typeof values, label: string) => (
    <Checkbox
      label={label}
      checked={values[name]}
      onChange={() => setValues({ ...values, [name]: !values[name] })}
    />
  );
  const fields = (
    <>
      {box("smooth_phase", "The image's phase varies slowly")}
      {box("wavelets", "Its wavelet details are sparse too")}
    </>
  );
  return { values, fields };
}
