import { Stack } from "@mantine/core";

import { api, byId, dataOf, type Wire } from "../api/client";
import { useFollowing } from "../api/live";
import { count, figure, percent } from "../parts/format";
import { Hint, Pending, Stat } from "../parts/states";

/** A position is whole on a grid, where rounding would name another one. */
const place = (at: number) => String(Number(at.toFixed(4)));

export function Localisation({ update }: { update: Wire["Update"] }) {
  const found = useFollowing(update, "localisation", () =>
    dataOf(api.GET("/v1/localisations/{id}", byId(update.session.id))),
  );
  if (!found.data) return <Pending what="the estimate" {...found} />;
  const { answered, cost, question, estimate } = found.data;
  return (
    <Stack gap="sm">
      <div className="figures">
        <Stat
          label="Answered"
          value={count(answered, "question")}
          note={`at a cost of ${figure(cost)}`}
        />
        <Stat
          label="Likeliest interval"
          value={answered ? estimate.best.map(place).join(" to ") : "–"}
          note={`no target: ${percent(estimate.absent)}`}
        />
        <Stat label="Entropy" value={`${figure(estimate.entropy)} bits`} />
      </div>
      <Hint>
        This session looks for an interval on a line, and its caller answers through the API.
        {question &&
          ` It now asks whether the target lies within ${place(question.a)} to ${place(question.b)}, with sensor type ${question.k}.`}
      </Hint>
    </Stack>
  );
}
