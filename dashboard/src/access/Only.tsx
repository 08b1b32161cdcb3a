import type { ReactNode } from "react";

import { useMayOperate, useMe } from "../api/me";
import { Empty, Pending } from "../parts/states";

/** Controls that a viewer does not see. */
export const ForOperators = ({ children }: { children: ReactNode }) => useMayOperate() && children;

/** A page that a lesser role may reach by a link. */
export function Needs({ role, children }: { role: "operator" | "admin"; children: ReactNode }) {
  const me = useMe();
  if (!me.data) return <Pending what="your role" {...me} />;
  if (me.data.role === role || me.data.role === "admin") return children;
  return (
    <Empty title={`This page needs the ${role} role`}>
      Yours is {me.data.role}. Ask an admin for another key if you need one.
    </Empty>
  );
}
