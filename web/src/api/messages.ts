import type { components } from "./schema";

/** An error or note from the server: its English `text`, a stable `code`, and its `params`. */
export type ServerMessage = components["schemas"]["NoteDetail"];

/**
 * Returns the notes of a leaderboard, dashboard, run or estimate. A run that was stored without
 * `note_details` has only English `notes`, which get an empty code.
 */
export function getNotes(body: {
  notes: string[];
  note_details?: ServerMessage[];
}): ServerMessage[] {
  if (body.note_details?.length) return body.note_details;
  return body.notes.map((text) => ({ code: "", params: {}, text }));
}
