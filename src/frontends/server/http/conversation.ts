import { isClean } from "../../../core/authority/leaks/leaks.ts";
import type { Caller } from "../../../core/authority/request.ts";
import type { Secrets } from "../../../core/runtime/ports/secrets.ts";
import type { ApiParameter } from "./operation.ts";
import { invalidRequest } from "./read_body.ts";

export const CONVERSATION: ApiParameter = {
  name: "Touba-Conversation",
  in: "header",
  description: "Names the conversation, which has its own mark of untrusted data and its own remembered answers",
  schema: { type: "string", minLength: 1, maxLength: 200 },
};

/** The conversation that an application named. The name is stored, so it may hold no secret. */
export function conversationOf(request: Request, secrets: Secrets): Caller["conversation"] {
  const name = request.headers.get(CONVERSATION.name);
  if (name === null) return undefined;
  if (/^[ -~]{1,200}$/.test(name) && isClean(secrets, name)) return `header:${name}`;
  throw invalidRequest(
    "Touba-Conversation has 1 to 200 characters of ASCII, and no secret",
    "use the conversation's id",
  );
}
