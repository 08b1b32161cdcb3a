import { Alert, Image, Modal, NativeSelect, SimpleGrid, UnstyledButton } from "@mantine/core";
import { useDebouncedValue, useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { api, dataOf, type Wire } from "../api/client";
import { useOfGroup, useSamples } from "../api/lists";
import { duration, dwell, figure, percent } from "../parts/format";
import { Hint, Pending, Stat, Warnings } from "../parts/states";
import { useNumbers } from "./numbers";

type Request = Wire["SessionRequest"];

const TYPING_MS = 600;
const PREVIEW = "A rehearsed slice's image and dose";

export function Forecast({ request, sample }: { request: Request; sample?: string }) {
  const samples = useOfGroup(useSamples().data);
  const [specimen, setSpecimen] = useState(sample);
  const { values, field } = useNumbers({ fields: 1 });
  const canChoose = request.policy === "targeted" && request.instrument?.driver !== "simulated";
  const body = { ...request, ...values, ...(canChoose && { specimen }), preview: true };
  const wanted = JSON.stringify(body);
  const [settled] = useDebouncedValue(wanted, TYPING_MS);
  const isPossible = request.policy !== "interval";
  const forecast = useQuery({
    queryKey: ["forecast", wanted],
    queryFn: ({ signal }) => dataOf(api.POST("/v1/forecasts", { body, signal })),
    enabled: isPossible && wanted === settled,
    staleTime: Infinity,
  });
  if (!isPossible)
    return (
      <Hint>The interval policy has no forecast. Its time left is known after one slice.</Hint>
    );
  return (
    <>
      {canChoose && (
        <NativeSelect
          label="Rehearse on"
          data={[
            { value: "", label: "The sample that the scorer learnt from" },
            ...samples.map(({ id, name }) => ({ value: id, label: name })),
          ]}
          value={specimen ?? ""}
          onChange={(event) => setSpecimen(event.target.value || undefined)}
        />
      )}
      {field("fields", "Fields on each face", {
        description: "For the forecast only. A session scans one.",
      })}
      {forecast.data ? (
        <Estimates forecast={forecast.data} isSparse={request.policy === "sparse"} />
      ) : (
        <Pending what="the forecast" {...forecast} />
      )}
    </>
  );
}

function Estimates({ forecast, isSparse }: { forecast: Wire["Forecast"]; isSparse: boolean }) {
  const { hours, uniform_hours, waiting_hours, speedup, miss_rate, disk_gb } = forecast;
  const waiting = waiting_hours
    ? `; waiting for the server: ${duration(3600 * waiting_hours)}`
    : "";
  return (
    <>
      {forecast.verdict && (
        <Alert color={forecast.pays ? "teal" : "yellow"} p="xs" role="status">
          {forecast.verdict}
        </Alert>
      )}
      <SimpleGrid cols={2} spacing="xs">
        <Stat
          label="Instrument time"
          value={duration(3600 * hours)}
          note={`uniform: ${duration(3600 * uniform_hours)}${waiting}`}
        />
        {isSparse ? (
          <Stat
            label={hours > uniform_hours ? "Time lost" : "Time saved"}
            value={duration(3600 * Math.abs(uniform_hours - hours))}
            note="by leaving pixels out"
          />
        ) : (
          <>
            <Stat
              label="Speed-up"
              value={`${figure(speedup)}×`}
              note={`${dwell(forecast.mean_dwell_us)} a pixel on average, of ${dwell(forecast.dwell_us)}`}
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
      {forecast.preview && <Preview png={forecast.preview} />}
      <Warnings messages={forecast.warnings} />
      <Hint>Every figure is an estimate. {forecast.basis?.join(" ")}</Hint>
    </>
  );
}

function Preview({ png }: { png: string }) {
  const [isOpen, { open, close }] = useDisclosure();
  const picture = <Image src={`data:image/png;base64,${png}`} alt={PREVIEW} />;
  return (
    <>
      <UnstyledButton title="Enlarge" onClick={open}>
        {picture}
      </UnstyledButton>
      <Modal
        title={PREVIEW}
        size="90%"
        opened={isOpen}
        onClose={close}
        closeButtonProps={{ "aria-label": "Close" }}
      >
        {picture}
      </Modal>
    </>
  );
}
