import { NumberInput, type NumberInputProps } from "@mantine/core";
import { useState } from "react";

/** Number fields by name. One that is left empty is left out, so the server's default holds. */
export function useNumbers<Name extends string>(initial: Record<Name, number | "">) {
  const [typed, setTyped] = useState<Record<Name, number | string>>(initial);
  const given = Object.entries(typed).filter(([, value]) => value !== "");
  const values = Object.fromEntries(given.map(([name, value]) => [name, Number(value)]));
  const field = (name: Name, label: string, props: NumberInputProps = {}) => (
    <NumberInput
      label={label}
      hideControls
      allowNegative={false}
      allowDecimal={false}
      value={typed[name]}
      onChange={(value) => setTyped((old) => ({ ...old, [name]: value }))}
      {...props}
    />
  );
  return { values: values as Partial<Record<Name, number>>, field };
}

export const DECIMAL = { allowDecimal: true };
