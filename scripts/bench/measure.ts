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
export async function timeOf(launch: Launch): Promise<number> {
  const started = clock();
  await output(launch);
  return clock() - started;
}

/** On a busy machine, processor time varies far less than the time that passes. It leaves out waits for the disk. */
export const IS_PROCESSOR_TIME = Deno.env.get("BENCH_CLOCK") === "cpu";
const clock = IS_PROCESSOR_TIME ? processorClock() : () => performance.now();

/** Reads the processor time of all the programs that have ended so far, with that of their own children. */
function processorClock(): () => number {
  const RUSAGE_CHILDREN = -1;
  const { symbols } = Deno.dlopen("libc.so.6", { getrusage: { parameters: ["i32", "buffer"], result: "i32" } });
  return () => {
    const usage = new BigInt64Array(18);
    symbols.getrusage(RUSAGE_CHILDREN, usage);
    const [userS, userMicros, systemS, systemMicros] = Array.from(usage, Number) as [number, number, number, number];
    return (userS + systemS) * 1000 + (userMicros + systemMicros) / 1000;
  };
}

/** The milliseconds that `whole` takes beyond `start`, the same program with next to nothing to do. */
export async function netTime(whole: Launch, start: Launch): Promise<number> {
  return await timeOf(whole) - await timeOf(start);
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

/** The ids of every process below this one. */
export function descendantsOf(pid: number): number[] {
  const tasks = `/proc/${pid}/task`;
  return [...Deno.readDirSync(tasks)]
    .flatMap(({ name }) => Deno.readTextFileSync(`${tasks}/${name}/children`).match(/\d+/g) ?? [])
    .flatMap((child) => [Number(child), ...descendantsOf(Number(child))]);
}

/** The memory of these processes now. `Pss` divides a page among those that share it, and `Rss` counts it for each. */
export function megabytesOf(pids: number[], kind: "Rss" | "Pss"): number {
  const figure = new RegExp(`^${kind}:\\s*(\\d+)`, "m");
  const kibibytes = pids.map((pid) => Number(Deno.readTextFileSync(`/proc/${pid}/smaps_rollup`).match(figure)![1]));
  return kibibytes.reduce((total, each) => total + each, 0) * 1024 / 1e6;
}
