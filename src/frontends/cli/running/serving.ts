/** What `touba serve` and `touba console` share. */

import type { Log } from "../../../host/log.ts";
import { credentialFromEnvironment } from "../../server/credentials.ts";
import { checkNoticeTarget, type NoticeTarget } from "../../server/notices.ts";
import { type Flags, type FlagValues, usageError } from "../command.ts";
import { note, report } from "../terminal.ts";
import { onInterrupt } from "./on_interrupt.ts";

const LAST_PORT = 65535;

export const NOTICE_FLAGS = {
  "notice-url-env": { value: "VAR", help: "The variable that holds a webhook to tell when a run waits for a person" },
  "notice-secret-env": { value: "VAR", help: "The variable that holds the key that signs those notices" },
} as const satisfies Flags;

export function noticeTarget(flags: FlagValues<typeof NOTICE_FLAGS>): NoticeTarget | undefined {
  const { "notice-url-env": url, "notice-secret-env": key } = flags;
  if (url === undefined && key === undefined) return undefined;
  if (url === undefined || key === undefined) {
    throw usageError("a notice needs an address and a key", "give both --notice-url-env and --notice-secret-env");
  }
  return checkNoticeTarget({
    url: credentialFromEnvironment("--notice-url-env", url),
    key: credentialFromEnvironment("--notice-secret-env", key),
  });
}

export function checkPort(port: number): number {
  if (port <= LAST_PORT) return port;
  throw usageError(`--port is at most ${LAST_PORT}`, "choose another; 0 picks a free one");
}

export const log: Log = (error, subject) => {
  note(`${new Date().toISOString()} ${subject}`);
  report(error.diagnostics);
};

export function nextInterrupt(options?: Parameters<typeof onInterrupt>[0]): Promise<unknown> {
  return new Promise((interrupted) => onInterrupt(options).addEventListener("abort", interrupted));
}

/** SIGHUP asks a server to read its files again. It is also sent when the terminal goes away, and then ends the server. */
export function onReloadSignal(reload: () => unknown): void {
  if (Deno.build.os === "windows") return;
  const hadTerminal = Deno.stderr.isTerminal();
  Deno.addSignalListener("SIGHUP", () => hadTerminal && !Deno.stderr.isTerminal() ? Deno.kill(Deno.pid) : reload());
}
