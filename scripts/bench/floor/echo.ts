/** Answers each JSON line on stdin with one on stdout. A line is short, so it comes in one read. */

const [buffer, encoder, decoder] = [new Uint8Array(4096), new TextEncoder(), new TextDecoder()];

for (let count = Deno.stdin.readSync(buffer); count !== null; count = Deno.stdin.readSync(buffer)) {
  const { message } = JSON.parse(decoder.decode(buffer.subarray(0, count)));
  Deno.stdout.writeSync(encoder.encode(`${JSON.stringify({ value: message })}\n`));
}
