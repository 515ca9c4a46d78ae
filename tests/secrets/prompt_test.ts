import assert from "node:assert/strict";
import { finish, Folder, TOUBA } from "../support/touba.ts";
import { assertNoPiece, S } from "./support.ts";

/** Runs a command on a real pseudo-terminal, types stdin at its prompt, and reports what the screen showed. */
const TERMINAL = `
import json, os, pty, select, subprocess, sys, termios
screen_side, program_side = pty.openpty()
child = subprocess.Popen(sys.argv[1:], stdin=program_side, stdout=program_side, stderr=program_side)
screen, keys = b"", sys.stdin.buffer.read()
while True:
    ended = child.poll() is not None
    if select.select([screen_side], [], [], 0.05)[0]:
        screen += os.read(screen_side, 4096)
    elif ended:
        break
    if keys and b"(not shown): " in screen:
        keys = keys[os.write(screen_side, keys):]
echoes = bool(termios.tcgetattr(program_side)[3] & termios.ECHO)
print(json.dumps({"code": child.returncode, "screen": screen.decode(), "echoes": echoes}))
`;

async function typeAtPrompt(keys, ...flags) {
  using folder = new Folder();
  const command = ["python3", "-c", TERMINAL, ...TOUBA, "secret", "set", "API_KEY", ...flags];
  const { code, screen, echoes } = JSON.parse((await finish(folder.spawn(command, { stdin: keys }))).stdout);
  assertNoPiece(screen, "the terminal");
  assert.ok(echoes, "the terminal was left without echo");
  const stored = folder.exists(".touba") ? folder.json(".touba/secrets.local.json").secrets.API_KEY : undefined;
  return { code, screen, stored };
}

Deno.test("on a terminal, set asks without echo, and Backspace and Ctrl-U edit", async () => {
  const { code, screen, stored } = await typeAtPrompt(`wrong\x15${S}éè\x7f\r`);
  assert.deepEqual([code, stored], [0, `${S}é`]);
  assert.match(screen, /Value of API_KEY \(not shown\): \r\nStored API_KEY/);
});

Deno.test("--value-stdin on a terminal does not echo either", async () => {
  assert.equal((await typeAtPrompt(`${S}\r`, "--value-stdin")).stored, S);
});

Deno.test("Ctrl-C, an arrow key or a paste of several lines stores nothing", async () => {
  for (const [keys, cause] of [[`${S}\x03`, /not given/], [`${S}\x1b[D\r`, /control key/], [`a\r${S}\r`, /lines/]]) {
    const { code, screen, stored } = await typeAtPrompt(keys);
    assert.deepEqual([code, stored], [1, undefined]);
    assert.match(screen, cause);
  }
});
