/**
 * Gives a sandbox a pseudo-terminal, and copies between that and the user's own. Nothing inside has the user's terminal
 * open, so nothing can inject input into it, or signal the processes on it.
 */

import { Buffer } from "node:buffer";
import { END_SIGNAL } from "../warden/job.ts";
import { AT_FDCWD, attempt, call, O_CLOEXEC, O_NOCTTY } from "../warden/system.ts";
import { HOLD_TITLE, RELEASE_TITLE, TERMINAL_VARIABLE, type TerminalJob } from "./job.ts";

const [TCGETS, TCSETS, TCSETSF, TIOCGWINSZ, TIOCSWINSZ] = [0x5401, 0x5402, 0x5404, 0x5413, 0x5414];
const [TIOCSPTLCK, TIOCGPTPEER, O_RDWR, F_DUPFD_CLOEXEC, PR_SET_PDEATHSIG] = [0x40045431, 0x5441, 2, 1030, 1];
/** The flags that `cfmakeraw` clears, for input, for output and for the line discipline. */
const [COOKED_INPUT, COOKED_OUTPUT, COOKED_LINES] = [0x5eb, 0x1, 0x804b];
const [VTIME, VMIN] = [22, 23];
const BUFFER_BYTES = 64 * 1024;
/**
 * A terminal replies to some escape sequences as if the user typed, and the reply must not reach the user's shell. So
 * after the sandbox ends, input is dropped until it has been quiet for this long.
 */
const QUIET_MS = 100;
const MAX_DROPPING_MS = 2000;

// deno-lint-ignore no-control-regex
const TITLE = /\x1b\][012];[^\x07\x1b]*(\x07|\x1b\\)/g;
// deno-lint-ignore no-control-regex
const UNFINISHED = /\x1b(\]([012](;[^\x07\x1b]{0,1024}\x1b?)?)?)?$/;

const transfer = { parameters: ["i32", "buffer", "usize"], result: "i32", nonblocking: true } as const;
const { symbols: libc } = Deno.dlopen("libc.so.6", {
  read: transfer,
  write: transfer,
  dup3: { parameters: ["i32", "i32", "i32"], result: "i32" },
});

const { command, killSignal, ...options }: TerminalJob = JSON.parse(Deno.env.get(TERMINAL_VARIABLE)!);
const settings = new Uint32Array(16);
const streams = [0, 1, 2].filter((stream) => attempt("ioctl", stream, TCGETS, settings) === 0);
const terminal = streams.at(-1)!;

const master = call("openat", AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
call("ioctl", master, TIOCSPTLCK, new Int32Array(1));
call("ioctl", master, TCSETS, settings);
resize();
Deno.addSignalListener("SIGWINCH", resize);
// Touba gets these too, and decides what becomes of the sandbox.
for (const signal of ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"] as const) Deno.addSignalListener(signal, () => {});

const child = start();
let hasEnded = false;
let typedAt = 0;
Deno.addSignalListener(END_SIGNAL.name, () => hasEnded || child.kill(killSignal));
call("prctl", PR_SET_PDEATHSIG, END_SIGNAL.number);

// A client animates the title while it works, which would overwrite Touba's notice that a question is waiting.
let isTitleHeld = false;
let unfinished = "";
Deno.addSignalListener(HOLD_TITLE, () => isTitleHeld = true);
Deno.addSignalListener(RELEASE_TITLE, () => isTitleHeld = false);

const hasKeyboard = streams.includes(0);
if (hasKeyboard) {
  makeRaw();
  void copy(0, master, (typed) => (typedAt = performance.now(), hasEnded ? Buffer.alloc(0) : typed));
}
const shown = copy(master, terminal, withoutHeldTitles);
const { code } = await child.status;
hasEnded = true;
await shown;
if (hasKeyboard) {
  const deadline = (typedAt = performance.now()) + MAX_DROPPING_MS;
  while (performance.now() < Math.min(typedAt + QUIET_MS, deadline)) await new Promise((wake) => setTimeout(wake, 20));
  attempt("ioctl", 0, TCSETSF, settings);
}
// Deno's own exit would wait for the thread that still reads the keyboard.
attempt("exit_group", code);

/**
 * Deno's child can only inherit a terminal, so this process's streams are swapped for the new one while it starts. So
 * are Deno's own copies of them, which are what it gives a child for output.
 */
function start(): Deno.ChildProcess {
  const files = streams.map(fileOf);
  const swapped = [...Deno.readDirSync("/proc/self/fd")].map(({ name }) => Number(name))
    .filter((descriptor) => files.includes(fileOf(descriptor)));
  const slave = call("ioctl", master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
  const saved = swapped.map((descriptor) => call("fcntl", descriptor, F_DUPFD_CLOEXEC, 3));
  const put = (from: number, to: number): number => libc.dup3(from, to, to > 2 ? O_CLOEXEC : 0);
  for (const descriptor of swapped) put(slave, descriptor);
  try {
    return new Deno.Command(command, { ...options, clearEnv: true, detached: true }).spawn();
  } finally {
    swapped.forEach((descriptor, index) => put(saved[index]!, descriptor));
    call("close", slave);
  }
}

function fileOf(descriptor: number): string | undefined {
  try {
    return Deno.readLinkSync(`/proc/self/fd/${descriptor}`);
  } catch {
    // The descriptor that listed the others is closed by now.
    return undefined;
  }
}

/** An escape sequence may be split between two reads, so an unfinished one is held until the next. */
function withoutHeldTitles(bytes: Buffer<ArrayBuffer>): Buffer<ArrayBuffer> {
  if (!isTitleHeld && unfinished === "") return bytes;
  const text = (unfinished + bytes.toString("latin1")).replace(TITLE, "");
  unfinished = isTitleHeld && UNFINISHED.exec(text)?.[0] || "";
  return Buffer.from(text.slice(0, text.length - unfinished.length), "latin1");
}

function resize(): void {
  const size = new Uint16Array(4);
  if (attempt("ioctl", terminal, TIOCGWINSZ, size) === 0) attempt("ioctl", master, TIOCSWINSZ, size);
}

function makeRaw(): void {
  const raw = settings.slice();
  raw[0]! &= ~COOKED_INPUT;
  // Output stays cooked when stdout is piped, since the next program in the pipeline writes lines to this terminal.
  if (streams.includes(1)) raw[1]! &= ~COOKED_OUTPUT;
  raw[3]! &= ~COOKED_LINES;
  Object.assign(new Uint8Array(raw.buffer), { [VTIME]: 0, [VMIN]: 1 });
  call("ioctl", 0, TCSETS, raw);
}

/** Keeps reading even when writes fail, so that the sandbox can still exit after the user's terminal has gone. */
async function copy(
  from: number,
  to: number,
  filter: (bytes: Buffer<ArrayBuffer>) => Buffer<ArrayBuffer>,
): Promise<void> {
  const buffer = Buffer.alloc(BUFFER_BYTES);
  for (let count; (count = await libc.read(from, buffer, BigInt(buffer.length))) > 0;) {
    const bytes = filter(buffer.subarray(0, count));
    for (let at = 0, written = 1; at < bytes.length && written > 0; at += written) {
      written = await libc.write(to, bytes.subarray(at), BigInt(bytes.length - at));
    }
  }
}
