/** A question about an unlisted host is a run of one approval, so it is stored, shown and decided like any other. */

import { AIR_VERSION, type Fields, type Routine, type Value } from "../core/air/model.ts";
import { Program } from "../core/air/program.ts";

export const HOST_APPROVAL = "approval:host";

/** What the person is shown. */
export interface HostRequest extends Fields {
  /** The server, the handler's tool or the client that wants to connect. */
  process: string;
  host: string;
  /** The tool that was called, and with what. */
  call: string | null;
  arguments: Value;
}

/** After this long, the connection that waited for the answer has certainly given up. */
const EXPIRY_MS = 3_600_000;
const at = "touba:1:1";

export const REACH_HOST: Routine = {
  kind: "skill",
  ref: "skill:touba/ReachHost",
  at,
  description: null,
  takes: [{ name: "request", type_ref: "builtin:Json" }],
  gives: null,
  memories: [],
  uses: [],
  on_failure: [],
  body: [{
    kind: "approval",
    at,
    mode: "approve",
    ref: HOST_APPROVAL,
    context: { kind: "name", at, name: "request" },
    policy: { timeout_ms: EXPIRY_MS },
    into: "decision",
    on_rejected: null,
    on_expired: null,
  }],
};

export function hostQuestionProgram(): Program {
  return new Program({ air_version: AIR_VERSION, module_ref: "module:touba", limits: {}, declarations: [REACH_HOST] });
}
