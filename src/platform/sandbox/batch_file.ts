/** The characters that cmd.exe interprets even inside quotes. */
const UNQUOTABLE = /["%\r\n]/;

export function isBatchFile(program: string): boolean {
  return /\.(cmd|bat)$/i.test(program);
}

/**
 * The arguments for cmd.exe to run a batch file such as `npx.cmd`, which Windows cannot start directly. Pass them
 * without further quoting. Returns `undefined` if an argument could be interpreted as a command.
 */
export function batchArguments(program: string, args: string[]): string[] | undefined {
  const words = [program, ...args];
  if (words.some((word) => UNQUOTABLE.test(word))) return undefined;
  // Trailing backslashes are doubled, or the program would read the closing quote as escaped.
  const quoted = words.map((word) => `"${word.replace(/\\+$/, "$&$&")}"`);
  return ["/d", "/v:off", "/s", "/c", `"${quoted.join(" ")}"`];
}
