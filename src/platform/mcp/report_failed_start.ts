import { printableLine } from "../../core/errors/printable.ts";
import { publicText } from "../../core/runtime/gate/outcome.ts";
import { writeStderr } from "../files/write_stderr.ts";
import { describeOutcome, type NoResult } from "./explain_error.ts";
import type { BoundServer } from "./transport.ts";

const SHOWN_LENGTH = 2000;

/** Tells the operator, and never the client, what a server said as it failed to start or to give its first list. */
export function reportFailedStart(
  { binding, secrets, identity }: BoundServer,
  cause: NoResult,
  task: string,
  stderr: string,
): void {
  const { guard } = secrets.current(identity);
  const quote = (heading: string, text: string): string => {
    const end = guard.redact(text).trimEnd().slice(-SHOWN_LENGTH);
    const lines = end.split(/\r?\n/).map((line) => `  | ${printableLine(publicText(guard, line))}\n`);
    return end === "" ? "" : `${describeOutcome(binding, task, heading)}:\n${lines.join("")}`;
  };
  const answer = cause.kind === "refused" ? quote("answered with an error", cause.error.message) : "";
  writeStderr(answer + quote("printed on its stderr", stderr));
}
