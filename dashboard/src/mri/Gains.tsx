import { api, byId, dataOf, type Wire } from "../api/client";
import { useFollowing } from "../api/live";
import { Chart } from "../parts/Chart";
import { Hint, Panel, Pending } from "../parts/states";

export function Gains({ update }: { update: Wire["Update"] }) {
  const id = byId(update.session.id);
  const read = useFollowing(update, "gains", () =>
    Promise.all([
      dataOf(api.GET("/v1/kspace/{id}/gains", id)),
      dataOf(api.GET("/v1/kspace/{id}/history", id)),
    ]),
  );
  if (!read.data) return <Pending what="the gains" {...read} />;
  const [gains, history] = read.data;
  const taken = history.filter(({ answered_at, gain }) => answered_at && gain != null);
  return (
    <>
      <Panel title="Gain of each line">
        <Chart
          label="Gain of each line that is left"
          xLabel="Line"
          asBars
          x={gains.map((_, line) => line)}
          lines={[{ label: "nats", y: gains }]}
        />
        <Hint>What each line that is left would tell now, in nats.</Hint>
      </Panel>
      <Panel title="Gain so far">
        <Chart
          label="Gain of each answered question"
          xLabel="Question"
          x={taken.map(({ id }) => id)}
          lines={[{ label: "nats", y: taken.map(({ gain }) => gain) }]}
        />
        <Hint>What was expected of each question after the centre, in nats.</Hint>
      </Panel>
    </>
  );
}
