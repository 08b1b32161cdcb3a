import { Button, Group, Pagination, Paper, SimpleGrid, Stack, Text } from "@mantine/core";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { api, dataOf, refresh, send, type Wire } from "../api/client";
import { useMayOperate } from "../api/me";
import { withQuery } from "../api/url";
import { count } from "../parts/format";
import { Empty, Hint, Pending } from "../parts/states";
import { useContrast } from "../viewer/Contrast";
import { Boxes, COLOURS } from "../viewer/shapes";
import { BetterScorer } from "./BetterScorer";
import { type Session, settingsOf } from "./session";

type Tile = Wire["AuditTile"];

const SLICES = 100;
const PAGE = 15;
const MARGIN_PX = 16;

export function Audit({ session }: { session: Session }) {
  const [start, setStart] = useState(0);
  const mayOperate = useMayOperate();
  const [page, setPage] = useState(1);
  // Tiles must not move under the pointer, so later slices come in only when asked for.
  const [done, setDone] = useState(session.slices_done);
  const slices = Math.max(1, Math.min(SLICES, done - start));
  const contrast = useContrast("sessions", session.id, 0, String(done));
  const audit = useQuery({
    queryKey: ["audit", session.id, start, done],
    queryFn: () =>
      dataOf(
        api.GET("/v1/sessions/{id}/audit", {
          params: { path: { id: session.id }, query: { start, slices } },
        }),
      ),
    placeholderData: keepPreviousData,
  });
  const tiles =
    audit.data?.tiles.toSorted((p, q) => q.expected_target_pixels - p.expected_target_pixels) ?? [];
  const marks = tiles.flatMap(({ mark }) => mark ?? []);
  useEffect(() => {
    if (audit.data && !tiles.length) setDone(session.slices_done);
  }, [audit.data, session.slices_done]);
  const turn = (to: number) => {
    setStart(to);
    setPage(1);
  };

  return (
    <div className={mayOperate ? "beside" : undefined}>
      <Stack gap="sm">
        {!audit.data ? (
          <Pending what="the audit" {...audit} />
        ) : !tiles.length ? (
          <Empty title="No tiles to review">
            {settingsOf(session).policy === "targeted"
              ? "The audit gives the full dose to a random few of the areas that the survey wrote off. They appear here as slices finish. A scorer that is never sure of an area leaves none: train it thoroughly."
              : "Only the targeted policy audits what it skips."}
          </Empty>
        ) : (
          <>
            <Hint>
              The survey wrote these areas off, and the audit gave them the full dose. Mark Miss
              where the outlined square holds a target, and Clear where it holds none. Likely misses
              come first. {marks.length} of {count(tiles.length, "tile")} on slices {start}–
              {start + slices - 1} reviewed.
            </Hint>
            <SimpleGrid cols={{ base: 2, sm: 3, lg: 5 }} spacing="xs">
              {contrast.query &&
                tiles
                  .slice((page - 1) * PAGE, page * PAGE)
                  .map((tile) => (
                    <Card
                      key={`${tile.slice}.${tile.number}`}
                      session={session}
                      tile={tile}
                      levels={contrast.query!}
                    />
                  ))}
            </SimpleGrid>
          </>
        )}
        <Group>
          <Pagination
            hideWithOnePage
            total={Math.ceil(tiles.length / PAGE)}
            value={page}
            onChange={setPage}
          />
          {start > 0 && (
            <Button variant="default" onClick={() => turn(start - SLICES)}>
              Earlier slices
            </Button>
          )}
          {start + SLICES < done && (
            <Button variant="default" onClick={() => turn(start + SLICES)}>
              Later slices
            </Button>
          )}
          {done < session.slices_done && (
            <Button variant="default" onClick={() => setDone(session.slices_done)}>
              Include {count(session.slices_done - done, "new slice")}
            </Button>
          )}
        </Group>
      </Stack>
      {mayOperate && (
        <BetterScorer
          session={session}
          sample={marks.find((mark) => mark.specimen_id)?.specimen_id}
        />
      )}
    </div>
  );
}

function Card({ session, tile, levels }: { session: Session; tile: Tile; levels: object }) {
  const mayOperate = useMayOperate();
  const { width, height } = settingsOf(session).instrument;
  const [top, a] = [Math.max(tile.top - MARGIN_PX, 0), Math.max(tile.a - MARGIN_PX, 0)];
  const [bottom, b] = [
    Math.min(tile.bottom + MARGIN_PX, height),
    Math.min(tile.b + MARGIN_PX, width),
  ];
  const url = withQuery(`/v1/sessions/${session.id}/pictures/${tile.slice}/image.png`, {
    top,
    bottom,
    a,
    b,
    ...levels,
  });
  const picture = useQuery({
    queryKey: [url],
    queryFn: async () => (await send(url)).blob(),
    staleTime: Infinity,
  });
  const [source, setSource] = useState<string>();
  useEffect(() => {
    if (!picture.data) return;
    const made = URL.createObjectURL(picture.data);
    setSource(made);
    return () => URL.revokeObjectURL(made);
  }, [picture.data]);
  const params = { path: { id: session.id, slice: tile.slice, number: tile.number } };
  const mark = useMutation({
    async mutationFn(verdict: Wire["Mark"]["verdict"]) {
      const route = "/v1/sessions/{id}/audit/{slice}/{number}";
      if (verdict === tile.mark?.verdict) await api.DELETE(route, { params });
      else await api.PUT(route, { params, body: { verdict } });
    },
    onSuccess: () => refresh("audit"),
  });
  return (
    <Paper
      component="article"
      aria-label={`Slice ${tile.slice}, tile ${tile.number}`}
      withBorder
      p={6}
    >
      <svg
        viewBox={`${a} ${top} ${b - a} ${bottom - top}`}
        fill="none"
        style={{ width: "100%", aspectRatio: 1, display: "block" }}
      >
        <image href={source} x={a} y={top} width={b - a} height={bottom - top} />
        <Boxes boxes={[tile]} stroke={COLOURS.yellow} strokeWidth={0.5} />
      </svg>
      {picture.error && <Pending what="the tile" {...picture} />}
      <Text size="xs" my={4}>
        Slice {tile.slice}
        {tile.suspect && <b> · ⚠ likely a miss</b>}
        {!mayOperate && tile.mark && ` · marked ${tile.mark.verdict}`}
      </Text>
      <Group grow gap={4}>
        {mayOperate &&
          (["miss", "clear"] as const).map((verdict) => {
            const isOn = tile.mark?.verdict === verdict;
            return (
              <Button
                key={verdict}
                size="compact-sm"
                variant={isOn ? "filled" : "default"}
                aria-pressed={isOn}
                onClick={() => mark.isPending || mark.mutate(verdict)}
              >
                {verdict === "miss" ? "Miss" : "Clear"}
              </Button>
            );
          })}
      </Group>
    </Paper>
  );
}
