import { reviewableJson } from "../../../core/json/reviewable_json.ts";

/** JSON on one line, spaced as people type it. */
export function oneLineJson(value: unknown): string {
  return reviewableJson(value, 1).replace(/\[\n */g, "[").replace(/\n *\]/g, "]").replace(/\n */g, " ");
}
