import type { Fields } from "../../air/model.ts";
import { isObject } from "../../json/is_object.ts";
import { reviewableJson } from "../../json/reviewable_json.ts";
import { hostOf, placesIn } from "./places.ts";

const MAX_PLACE_LENGTH = 60;

/** A one-line summary of a call: its tool, the paths or hosts that it names, and how much it sends. */
export function headlineOf(tool: string, args: unknown): string {
  const places = isObject(args) ? placesIn(args as Fields, true).flatMap(({ values }) => values.map(String)) : [];
  const [first, second] = [...new Set(places)].map(shortened);
  const others = new Set(places).size - 2;
  const where = [first, second].filter(Boolean).join(", ") + (others > 0 ? ` and ${others} more` : "");
  return `${tool}${where && ` on ${where}`} (${formatSize(new TextEncoder().encode(JSON.stringify(args)).length)})`;
}

export function formatSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1_000_000 ? `${(bytes / 1000).toFixed(1)} kB` : `${(bytes / 1_000_000).toFixed(1)} MB`;
}

/** Escapes and shortens a place, keeping the part that matters: a URL's host, or the end of a path. */
function shortened(place: string): string {
  const shown = reviewableJson(place).slice(1, -1);
  if (shown.length <= MAX_PLACE_LENGTH) return shown;
  const host = hostOf(place);
  return host ? `${host}/…` : `…${shown.slice(1 - MAX_PLACE_LENGTH)}`;
}
