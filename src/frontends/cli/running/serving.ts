/** What `touba serve` and `touba console` share. */

import type { Log } from "../../../host/log.ts";
import { credentialFromEnvironment } from "../../server/credentials.ts";
import { checkNoticeTarget, type NoticeTarget } from "../../server/notices.ts";
import { type Flags, type FlagValues, usageError } from "../command.ts";
import { note, report } from "../terminal.ts";
import { onInterrupt } from "./on_interrupt.ts";

const LAST_PORT = 65535;
/** The shell and the kernel each send SIGHUP when a terminal closes, within this time. */
const HANGUP_MS = 1000;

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

/**
 * SIGHUP tells a server to apply its changed files. It is also sent when the terminal closes, which must not count as
 * accepting a change. That SIGHUP ends the server instead, unless it was detached from the terminal, as by `nohup`.
 */
export function onReloadSignal(reload: () => unknown): void {
  if (Deno.build.os === "windows") return;
  const isAttached = [Deno.stdin, Deno.stdout, Deno.stderr].some((stream) => stream.isTerminal());
  const hadTerminal = hasTerminal();
  let lostAt: number | undefined;
  Deno.addSignalListener("SIGHUP", () => {
    if (!hadTerminal || hasTerminal()) return reload();
    if (isAttached) return Deno.kill(Deno.pid);
    lostAt ??= performance.now();
    if (performance.now() - lostAt > HANGUP_MS) return reload();
    return note("the terminal has gone, so this SIGHUP accepts nothing; send another to put a change in force");
  });
}

function hasTerminal(): boolean {
  try {
    Deno.openSync("/dev/tty").close();
    return true;
  } catch {
    return false;
  }
}
