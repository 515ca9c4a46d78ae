import { ToubaError } from "../../core/errors/touba_error.ts";
import { readStdin } from "../files/read_text.ts";

/** Linux starts no process with a variable of 128 KiB, and this leaves room for several. */
const MAX_SECRET_BYTES = 64 * 1024;

const KEYS = { interrupt: "\x03", endOfInput: "\x04", eraseLine: "\x15", erase: "\x7f\b", enter: "\r\n" };

/** Reads a value from piped stdin, without its final newline, or prompts for it at a terminal with echo off. */
export function readSecretValue(showPrompt: (text: string) => void, handle: string): string {
  const value = Deno.stdin.isTerminal()
    ? readUnseen(showPrompt, `Value of ${handle} (not shown): `)
    : readStdin(MAX_SECRET_BYTES).replace(/\r?\n$/, "");
  if (value.trim() === "") throw refusal("is empty", "check the command or variable that supplies it");
  if (value.includes("\0")) throw refusal("holds a NUL character", "give it as UTF-8 text, and a binary key in base64");
  return value;
}

function readUnseen(show: (text: string) => void, prompt: string): string {
  Deno.stdin.setRaw(true);
  try {
    show(prompt);
    return readLine();
  } finally {
    Deno.stdin.setRaw(false);
    show("\n");
  }
}

function readLine(): string {
  const decoder = new TextDecoder();
  const chunk = new Uint8Array(MAX_SECRET_BYTES);
  const typed: string[] = [];
  for (let count = Deno.stdin.readSync(chunk); count !== null; count = Deno.stdin.readSync(chunk)) {
    const keys = [...decoder.decode(chunk.subarray(0, count), { stream: true })];
    for (const [index, key] of keys.entries()) {
      if (key === KEYS.interrupt) throw refusal("was not given", "run the command again");
      if (key === KEYS.endOfInput || KEYS.enter.includes(key)) return finishLine(typed.join(""), keys.slice(index));
      if (key === KEYS.eraseLine) typed.length = 0;
      else if (KEYS.erase.includes(key)) typed.pop();
      else typed.push(key);
    }
  }
  throw refusal("was not finished", "end it with Enter");
}

/** The user cannot see what they typed, so a line that looks wrong is refused instead of stored. */
function finishLine(line: string, rest: string[]): string {
  if (/[^\s\p{Cc}]/u.test(rest.join(""))) {
    throw refusal("has several lines", "pipe it in: touba secret set HANDLE --value-stdin < FILE");
  }
  if (/\p{Cc}/u.test(line)) throw refusal("holds a control key", "type it again; only Backspace and Ctrl-U edit it");
  return line;
}

function refusal(what: string, help: string): ToubaError {
  return new ToubaError("InvalidSecretValue", `the value ${what}, so nothing was stored`, { help });
}
