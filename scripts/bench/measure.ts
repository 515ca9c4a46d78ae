import { BuildError } from "../build/tools.ts";

export interface Launch {
  program: string;
  args: string[];
  cwd: string;
  /** The exit status of a run that did its work, if not 0. */
  status?: number;
}

/** No tracing key, `NODE_OPTIONS` or the like reaches either side. */
const PASSED_VARIABLES = ["PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "DENO_DIR"];

/** What a program printed. One that fails ends the benchmark, since a refusal is quicker than the work. */
export async function output(launch: Launch, onStart?: (pid: number) => void): Promise<string> {
  const { program, args, cwd, status = 0 } = launch;
  const env = Object.fromEntries(Object.entries(Deno.env.toObject()).filter(([key]) => PASSED_VARIABLES.includes(key)));
  const pipes = { stdin: "null", stdout: "piped", stderr: "piped" } as const;
  const child = new Deno.Command(program, { args, cwd, env, clearEnv: true, ...pipes }).spawn();
  onStart?.(child.pid);
  const { code, stdout, stderr } = await child.output();
  if (code === status) return new TextDecoder().decode(stdout);
  throw new BuildError(`${program} ${args[0]} exited with ${code}:\n${new TextDecoder().decode(stderr).trimEnd()}`);
}

/** Milliseconds from the start of a program to its end. */
export async function wallTime(launch: Launch): Promise<number> {
  const started = performance.now();
  await output(launch);
  return performance.now() - started;
}

/** The milliseconds that `whole` takes beyond `start`, the same program with next to nothing to do. */
export async function netTime(whole: Launch, start: Launch): Promise<number> {
  return await wallTime(whole) - await wallTime(start);
}

/** The peak resident megabytes of a program and of each process under it, added up. It needs Linux's /proc. */
export async function peakMemory(launch: Launch): Promise<number> {
  const peaks = new Map<string, number>();
  function look(pid: string): void {
    try {
      const kibibytes = Deno.readTextFileSync(`/proc/${pid}/status`).match(/^VmHWM:\s*(\d+)/m)?.[1];
      // The last reading and not the highest: until its exec, a child shows its parent's memory.
      if (kibibytes) peaks.set(pid, Number(kibibytes) * 1024 / 1e6);
      Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`).match(/\d+/g)?.forEach(look);
    } catch {
      // It has just ended.
    }
  }
  let timer: ReturnType<typeof setInterval> | undefined;
  await output(launch, (pid) => timer = setInterval(() => look(String(pid)), 1)).finally(() => clearInterval(timer));
  return peaks.values().reduce((total, peak) => total + peak, 0);
}
