import { Checkbox, NativeSelect, SimpleGrid } from "@mantine/core";
import { useState } from "react";

import type { Wire } from "../api/client";
import { useInstruments, useOfGroup, useSamples } from "../api/lists";
import { count, figure } from "../parts/format";
import { Hint } from "../parts/states";
import { DECIMAL, useNumbers } from "./numbers";

type Instrument = NonNullable<Wire["SessionRequest"]["instrument"]>;

const DEFAULT_SCANS = 600;

/** A connected microscope is the default, and failing that the simulator on `sample`. */
export function useInstrument(sample?: string) {
  const [connected, samples] = [useInstruments(), useOfGroup(useSamples().data)];
  const [chosen, choose] = useState<string>();
  const [masks, setMasks] = useState<boolean>();
  const { values, field } = useNumbers({
    width: 1024,
    height: 768,
    pixel_size_nm: "",
    scan_time_ns: 50,
    command_overhead_ms: 50,
    line_overhead_us: 0,
  });
  const bridges = (connected.data ?? []).map(({ name, queue }) => ({
    value: `bridge:${name}`,
    label: queue.length ? `${name} (${count(queue.length, "session")} ahead)` : name,
  }));
  const options = [
    ...bridges,
    { value: "simulated:", label: "Simulator, on synthetic tissue" },
    ...samples.map(({ id, name }) => ({
      value: `simulated:${id}`,
      label: `Simulator, on the sample ${name}`,
    })),
    { value: "external:", label: "A script that answers through the API" },
  ];
  const choice = chosen ?? bridges[0]?.value ?? `simulated:${sample ?? ""}`;
  const [driver, name] = choice.split(":");
  const { width, height, ...timing } = values;
  const bridged = connected.data?.find((each) => each.name === name);
  const scanUs =
    Number((driver === "bridge" ? bridged?.capabilities : timing)?.scan_time_ns ?? 50) / 1000;
  const canMask = masks ?? driver === "simulated";
  const value = (
    driver === "bridge"
      ? { driver, name }
      : { driver, masks: canMask, ...timing, ...(name ? { specimen: name } : { width, height }) }
  ) as Instrument;

  const fields = (
    <>
      <NativeSelect
        label="Instrument"
        data={options}
        value={choice}
        onChange={(event) => choose(event.target.value)}
      />
      {!bridges.length && (
        <Hint>
          No microscope is connected. Run dwellwise bridge on its PC, and it will be listed here.
        </Hint>
      )}
      {driver !== "bridge" && (
        <>
          <SimpleGrid cols={3} spacing="xs" style={{ alignItems: "end" }}>
            {!name && field("width", "Width, px")}
            {!name && field("height", "Height, px")}
            {field("pixel_size_nm", "Pixel, nm", {
              ...DECIMAL,
              placeholder: name ? "the sample's" : "unknown",
            })}
            {field("scan_time_ns", "One scan, ns", DECIMAL)}
            {field("command_overhead_ms", "A command, ms", DECIMAL)}
            {field("line_overhead_us", "A line, µs", DECIMAL)}
          </SimpleGrid>
          <Checkbox
            label="It can scan any shape, not only rectangles"
            checked={canMask}
            onChange={() => setMasks(!canMask)}
          />
        </>
      )}
    </>
  );
  return {
    value: connected.isPending ? undefined : value,
    isSynthetic: choice === "simulated:",
    /** No default dose is safe on a microscope, as the length of a scan is its own. */
    needsDose: driver === "bridge",
    doseField: {
      ...DECIMAL,
      required: driver === "bridge",
      placeholder:
        driver === "bridge" ? `in steps of ${figure(scanUs)}` : figure(DEFAULT_SCANS * scanUs),
    },
    scanUs,
    fields,
  };
}
