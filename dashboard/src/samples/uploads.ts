import { notifications } from "@mantine/notifications";

import { send, type Wire } from "../api/client";
import { withQuery } from "../api/url";

/** In the order in which a person would number them: 2 before 10. */
export const inOrder = (files: File[]) =>
  files.toSorted((p, q) => p.name.localeCompare(q.name, "en", { numeric: true }));

/** Sends one file to a route under /v1/specimens. */
export async function upload(route: string, file: File, query = {}): Promise<Wire["Upload"]> {
  const url = withQuery(`/v1/specimens/${route}`, { filename: file.name, ...query });
  const headers = { "Content-Type": "application/octet-stream" };
  return (await send(url, { method: "POST", body: file, headers })).json();
}

export function showNotes(uploads: Wire["Upload"][]) {
  const notes = [...new Set(uploads.flatMap(({ notes }) => notes))];
  const more = notes.length > 3 ? ` (and ${notes.length - 3} more notes)` : "";
  if (notes.length)
    notifications.show({
      title: "How the files were read",
      message: notes.slice(0, 3).join(". ") + more,
      color: "yellow",
      autoClose: 30_000,
    });
}
