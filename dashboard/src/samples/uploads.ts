import { notifications } from "@mantine/notifications";

import { send, type Wire } from "../api/client";
import { withQuery } from "../api/url";
import { sentence } from "../parts/format";

/** In the order in which a person would number them: 2 before 10. */
export const inOrder = (files: File[]) =>
  files.toSorted((p, q) => p.name.localeCompare(q.name, "en", { numeric: true }));

export async function sendFile<Reply>(route: string, file: File, query = {}): Promise<Reply> {
  const url = withQuery(route, { filename: file.name, ...query });
  const headers = { "Content-Type": "application/octet-stream" };
  return (await send(url, { method: "POST", body: file, headers })).json();
}

export const upload = (route: string, file: File, query = {}) =>
  sendFile<Wire["Upload"]>(`/v1/specimens/${route}`, file, query);

export function showNotes(uploads: { notes: string[] }[]) {
  const notes = [...new Set(uploads.flatMap(({ notes }) => notes))];
  const more = notes.length > 3 ? ` (and ${notes.length - 3} more notes)` : "";
  if (notes.length)
    notifications.show({
      title: "How the files were read",
      message: notes.slice(0, 3).map(sentence).join(". ") + more,
      color: "yellow",
      autoClose: 30_000,
    });
}
