/**
 * The first program in a sandbox that has a terminal. Like a shell, it runs its arguments in the foreground, so that
 * Ctrl-C reaches that command and not the sandbox's wrapper processes.
 */

import { prepareExec } from "../warden/exec.ts";
import { CANNOT_START, fork, report } from "../warden/start.ts";
import { attempt, call, libc } from "../warden/system.ts";

const [TIOCSCTTY, TIOCSPGRP, WUNTRACED, STOPPED] = [0x540e, 0x5410, 2, 0x7f];
const [SIGTERM, SIGCONT, SIGTTOU, SIG_DFL, SIG_IGN] = [15, 18, 22, 0n, 1n];

const [own, ...command] = Deno.args;
// These variables were set for this program alone. The first argument holds the command's own values for them.
const { DENO_DIR: _cache, DENO_NO_UPDATE_CHECK: _check, ...env } = Deno.env.toObject();
const exec = prepareExec(command, { ...env, ...JSON.parse(own!) });
const terminal = [Deno.stdin, Deno.stdout, Deno.stderr].findIndex((stream) => stream.isTerminal());

call("setsid");
call("ioctl", terminal, TIOCSCTTY, 0);
const pid = fork();
if (pid === 0) {
  try {
    libc.signal(SIGTTOU, SIG_IGN);
    call("setpgid", 0, 0);
    call("ioctl", terminal, TIOCSPGRP, new Int32Array([call("getpid")]));
    libc.signal(SIGTTOU, SIG_DFL);
    exec();
  } catch (thrown) {
    report(thrown);
  } finally {
    attempt("exit_group", CANNOT_START);
  }
}

libc.signal(SIGTERM, SIG_IGN);
const status = new Int32Array(1);
for (;;) {
  if (attempt("wait4", pid, status, WUNTRACED, 0) < 0) continue;
  if ((status[0]! & 0xff) !== STOPPED) break;
  // There is no shell here to return to, so a command stopped by Ctrl-Z is resumed at once.
  attempt("kill", -pid, SIGCONT);
}
Deno.exit(status[0]! & 0x7f ? 128 + (status[0]! & 0x7f) : status[0]! >> 8);
