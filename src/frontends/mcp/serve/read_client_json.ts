import { isObject } from "../../../core/json/is_object.ts";
import { mayHoldLongInteger, parseExact } from "../../../core/json/long_integer.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import { objectOf } from "../../../platform/mcp/protocol.ts";

/** Parses a client's JSON, or returns `undefined` if it is invalid. Long integers in `params` keep all their digits. */
export function readClientJson(text: string): unknown {
  const parsed = parseJson(text);
  if (parsed === undefined || !mayHoldLongInteger(text)) return parsed;
  const exact = [parseExact(text)].flat();
  const messages = [parsed].flat().map((message, index) =>
    isObject(message) && "params" in message ? { ...message, params: objectOf(exact[index]).params } : message
  );
  return Array.isArray(parsed) ? messages : messages[0];
}
