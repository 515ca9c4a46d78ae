import type { Layer } from "../../core/authority/grants/permissions.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { findProgram } from "../../platform/files/find_program.ts";
import { findSandbox } from "../../platform/sandbox/find_sandbox.ts";
import { ATTEMPTS, type EscapeAttempt, tryLayer } from "./try_layer.ts";
import { tryHostList } from "./try_host_list.ts";

/** One thing that handlers may need of this machine. */
export interface Finding {
  /**
   * `missing` is something that a handler can do without. `failed` is a guarantee that Touba cannot keep on this
   * machine.
   */
  status: "ok" | "missing" | "failed";
  subject: string;
  detail: string;
  help?: string;
}

const OLDEST_NODE = 20;
const TIMEOUT_MS = 20_000;

/** Tries each runtime and each layer of the sandbox for real. */
export async function examineMachine(): Promise<Finding[]> {
  const unconfined = tryLayer().catch((): EscapeAttempt[] => []);
  const sandbox = findSandbox();
  const findings = await Promise.all([
    examineLayer("permissions", "deno", `${Deno.version.deno}, built in, confined by permissions`, unconfined),
    examineProgram("node", `install Node ${OLDEST_NODE} or later, if a handler needs it`, OLDEST_NODE),
    examineProgram("python3", "install Python, if a handler needs it"),
    "lack" in sandbox
      ? { status: "missing" as const, subject: "OS sandbox", detail: sandbox.lack, help: sandbox.help }
      : examineLayer("os", "OS sandbox", `${sandbox.backEnd.name}, ${sandbox.detail}`, unconfined),
    "lack" in sandbox ? [] : examineHostList(),
  ]);
  await unconfined;
  return findings.flat();
}

/** An attempt counts as stopped only if it succeeds with no sandbox. Otherwise this check could never fail. */
async function examineLayer(
  layer: Layer,
  subject: string,
  detail: string,
  unconfined: Promise<EscapeAttempt[]>,
): Promise<Finding[]> {
  let gotThrough: EscapeAttempt[];
  try {
    gotThrough = await tryLayer(layer);
  } catch (thrown) {
    const { message, help } = asToubaError(thrown);
    return [{ status: "failed", subject, detail: message, help }];
  }
  const possible = await unconfined;
  const attempts = ATTEMPTS.map((attempt): Finding => {
    if (gotThrough.includes(attempt)) {
      const help = "do not rely on this layer of the sandbox here, and report this output";
      return { status: "failed", subject: "", detail: `did NOT stop ${attempt}`, help };
    }
    if (possible.includes(attempt)) return { status: "ok", subject: "", detail: `stopped ${attempt}` };
    return { status: "missing", subject: "", detail: `${attempt} cannot be tried here: it fails with no sandbox too` };
  });
  return [{ status: gotThrough.length > 0 ? "failed" : "ok", subject, detail }, ...attempts];
}

async function examineHostList(): Promise<Finding> {
  try {
    const { listed, unlisted } = await tryHostList();
    if (listed && !unlisted) {
      return { status: "ok", subject: "", detail: "held a host list, and carried what it lists" };
    }
    const detail = unlisted ? "did NOT hold a host list" : "did NOT carry a connection to a listed host";
    return { status: "failed", subject: "", detail, help: "do not rely on a host list here, and report this output" };
  } catch (thrown) {
    const { message, help } = asToubaError(thrown);
    return { status: "failed", subject: "", detail: message, help };
  }
}

async function examineProgram(subject: string, help: string, oldest = 0): Promise<Finding> {
  const path = findProgram(subject);
  if (!path) return { status: "missing", subject, detail: "not on PATH", help };
  const printed = await output(path, ["--version"]).then(({ stdout }) => new TextDecoder().decode(stdout), () => "");
  const version = /\d+\.\d+\.\d+/.exec(printed)?.[0];
  if (!version) {
    return { status: "missing", subject, detail: `${path} does not start in a handler's empty environment`, help };
  }
  const detail = `${version}, ${path}`;
  return parseInt(version) < oldest ? { status: "missing", subject, detail, help } : { status: "ok", subject, detail };
}

async function output(command: string, args: string[]): Promise<Deno.CommandOutput> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return await new Deno.Command(command, { args, clearEnv: true, stdin: "null", signal }).output();
}
