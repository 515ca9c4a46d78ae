import { CLUSTER_CODES } from "./codes/cluster.ts";
import { FILE_CODES } from "./codes/files.ts";
import { HANDLER_CODES } from "./codes/handlers.ts";
import { LANGUAGE_CODES } from "./codes/language.ts";
import { MCP_CODES } from "./codes/mcp.ts";
import { PROJECT_CODES } from "./codes/project.ts";
import { RUN_CODES } from "./codes/run.ts";
import { SECRET_CODES } from "./codes/secrets.ts";
import { SERVER_CODES } from "./codes/server.ts";
import { VALUE_CODES } from "./codes/values.ts";
import type { FailureFamily } from "./family.ts";

/** Every error code with its failure family. A released code is never renamed or removed. */
export const CODES = {
  ...FILE_CODES,
  ...LANGUAGE_CODES,
  ...VALUE_CODES,
  ...RUN_CODES,
  ...HANDLER_CODES,
  ...SECRET_CODES,
  ...PROJECT_CODES,
  ...SERVER_CODES,
  ...CLUSTER_CODES,
  ...MCP_CODES,
} as const;

export type Code = keyof typeof CODES;

export function familyOf(code: Code): FailureFamily {
  return CODES[code];
}
