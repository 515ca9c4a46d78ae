import { type Hello, type Link, SOCKET_NAME, type Welcome } from "./link.ts";

const NEWLINE = 10;

/** Joins this process's input and output to the Touba outside, and gives the exit status. */
export async function connectToOutside({ folder, token }: Link, args: string[]): Promise<number> {
  const outside = await Deno.connect({ transport: "unix", path: `${folder}/${SOCKET_NAME}` });
  const hello: Hello = { token, args, cwd: Deno.cwd() };
  await new Blob([JSON.stringify(hello), "\n"]).stream().pipeTo(outside.writable, { preventClose: true });

  const line: number[] = [];
  for (const byte = new Uint8Array(1); await outside.read(byte) && byte[0] !== NEWLINE;) line.push(byte[0]!);
  const { refusal }: Welcome = line.length > 0
    ? JSON.parse(new TextDecoder().decode(new Uint8Array(line)))
    : { refusal: "the Touba outside closed the connection" };
  if (refusal !== undefined) {
    console.error(refusal);
    return 1;
  }

  Deno.stdin.readable.pipeTo(outside.writable, { preventClose: true }).then(() => outside.closeWrite()).catch(() => {});
  return await outside.readable.pipeTo(Deno.stdout.writable).then(() => 0, () => 1);
}
