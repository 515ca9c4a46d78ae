/** What the tools return, shared by Touba's handler and the MCP server. Each result is built once. */

const SENTENCE = "The quick brown fox jumps over the lazy dog, and 42 more follow it. ";
const built = new Map();

function once(key, build) {
  if (!built.has(key)) built.set(key, build());
  return built.get(key);
}

export function longText(bytes) {
  return once(`text ${bytes}`, () => "".padEnd(bytes, SENTENCE));
}

/** Records that take about `bytes` as JSON. */
export function items(bytes) {
  const item = (_, id) => ({
    id,
    title: `Street trees of ward ${id}`,
    url: `https://data.example/sets/${id}`,
    open: true,
  });
  return once(`items ${bytes}`, () => Array.from({ length: bytes / 100 }, item));
}
