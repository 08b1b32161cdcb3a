import { SimpleGrid } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";

import { api, dataOf, type Wire } from "../api/client";
import { duration, figure, percent } from "../parts/format";
import { Hint, Pending, Stat, Warnings } from "../parts/states";

const TYPING_MS = 600;

export function Forecast({ request }: { request: Wire["SessionRequest"] }) {
  const wanted = JSON.stringify(request);
  const [settled] = useDebouncedValue(wanted, TYPING_MS);
  const isPossible = request.policy !== "interval";
  const forecast = useQuery({
    queryKey: ["forecast", wanted],
    queryFn: () => dataOf(api.POST("/v1/forecasts", { body: request })),
    enabled: isPossible && wanted === settled,
    staleTime: Infinity,
  });
  if (!isPossible)
    return (
      <Hint>The interval policy has no forecast. Its time left is known after one slice.</Hint>
    );
  if (!forecast.data) return <Pending what="the forecast" {...forecast} />;
  const { hours, uniform_hours, speedup, miss_rate, mean_scans, disk_gb, warnings } = forecast.data;
  return (
    <>
      <SimpleGrid cols={2} spacing="xs">
        <Stat
          label="Instrument time"
          value={duration(3600 * hours)}
          note={`uniform: ${duration(3600 * uniform_hours)}`}
        />
        {request.policy === "sparse" ? (
          <Stat
            label="Time saved"
            value={duration(3600 * (uniform_hours - hours))}
            note="by leaving pixels out"
          />
        ) : (
          <>
            <Stat
              label="Speed-up"
              value={`${figure(speedup)}×`}
              note={`${figure(mean_scans)} scans a pixel`}
            />
            <Stat
              label="Expected misses"
              value={percent(miss_rate)}
              note="of target pixels get under half the dose; uniform: 0%"
            />
          </>
        )}
        <Stat
          label="Disk"
          value={disk_gb < 1 ? `${figure(1000 * disk_gb)} MB` : `${figure(disk_gb)} GB`}
        />
      </SimpleGrid>
      <Warnings messages={warnings} />
    </>
  );
}
