import type { Conversation } from "./conversation.ts";

/** How the chat templates of open models mark a call. */
const CALL_MARKUP = [
  /<\/?(\w+:|start_)?(tool_call|function_call|tool_use)|<function[= ]|<invoke name=/,
  /\[TOOL_(CALLS|REQUEST)\]|<[|｜](tool|python_tag|DSML)|```tool_|\bto=functions\./,
  /^Action Input:/m,
];

/** Matches a reply that consists of one call in Python syntax, to any function. */
const PYTHON_CALL = /^\[?[\w.]+\((\w+ ?=|\{)[^]*\)\]?$/;

const NAME_KEYS = ["name", "tool", "tool_name", "function", "function_name", "action"];
const ARGUMENT_KEYS = ["arguments", "parameters", "args", "input", "tool_input", "action_input"];

/** Whether a reply's text is really a call that the service did not recognise. Such text is never an answer. */
export function isCallInWords(text: string, { functions, turns, request }: Conversation): boolean {
  if (PYTHON_CALL.test(text) || CALL_MARKUP.some((markup) => markup.test(text))) return true;

  // In finalization the functions that were called are no longer offered.
  const called = turns.flatMap(({ said }) => typeof said === "string" ? [] : said.name);
  const name = `(${[...new Set([...functions.map((each) => each.name), ...called])].join("|")})`;
  // `Find(town="x")`, `Find {"town": "x"}`, `{"Find": {…}}`, `<Find>`, and `Find()` on a line of its own.
  const shapes = [
    `\\b${name}\\((\\w+ ?=|[{"'])`,
    `\\b${name}["']?:?\\s{0,9}\\{`,
    `<${name}[ />]`,
    `^[\`[]?(\\w+\\.)?${name}\\(`,
  ];
  if (new RegExp(shapes.join("|"), "m").test(text)) return true;

  // Keys that the agent's own result has as fields are no sign of a call.
  const resultSchema = JSON.stringify(request.agent_signature.output_schema);
  const notInResult = (keys: string[]): string[] => keys.filter((key) => !resultSchema.includes(`"${key}":`));
  const has = (keys: string[], value: string): boolean =>
    keys.some((key) => new RegExp(`["']${key}["']\\s*:\\s*${value}`).test(text));
  return has(notInResult(NAME_KEYS), `["'](\\w+\\.)?${name}["']`) ||
    (has(NAME_KEYS, `["']`) && has(notInResult(ARGUMENT_KEYS), `["']?\\{`));
}
