import { Button, Group, RangeSlider, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { api, bySlice, dataOf } from "../api/client";
import { figure } from "../parts/format";

const AUTO: [number, number] = [0, 100]; // per cent of the measured range

/** Black and white are measured once, and then held, so that slices can be compared. */
export function useContrast(
  owner: "sessions" | "specimens",
  id: string,
  slice: number,
  revision?: string,
) {
  const [range, setRange] = useState(AUTO);

  const levels = useQuery({
    queryKey: ["levels", id],
    queryFn: () => dataOf(api.GET(`/v1/${owner}/{id}/pictures/{n}/levels`, bySlice(id, slice))),
    staleTime: Infinity,
    gcTime: 0,
  });
  const { low, high } = levels.data ?? {};
  const isKnown = low != null && high != null;
  useEffect(() => {
    if (!isKnown && !levels.isFetching) levels.refetch();
  }, [revision, slice]);
  const level = (share: number) => (isKnown ? low + ((high - low) * share) / 100 : undefined);

  const control = (
    <Group gap="xs" wrap="nowrap" flex="1 1 260px">
      <Text size="sm" miw={62} flex="none">
        Contrast
      </Text>
      <RangeSlider
        flex={1}
        min={-50}
        max={150}
        minRange={2}
        disabled={!isKnown}
        thumbFromLabel="Black level"
        thumbToLabel="White level"
        label={(share) => figure(level(share) ?? 0)}
        value={range}
        onChange={setRange}
      />
      <Button
        variant="default"
        size="compact-sm"
        onClick={() => {
          setRange(AUTO);

          levels.refetch();
        }}
      >
        Auto
      </Button>
    </Group>
  );
  return {
    query: levels.isPending ? undefined : { low: level(range[0]), high: level(range[1]) },
    control,
  };
}
