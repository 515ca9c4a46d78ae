import assert from "node:assert/strict";
import { firstPolicy } from "../../src/tooling/mcp/adopt/first_policy.ts";

function tool(signature, annotations?) {
  const [name, ...names] = signature.split(" ");
  const properties = Object.fromEntries(names.map((each) => [each, { type: "string" }]));
  return { name, inputSchema: { type: "object", properties }, annotations };
}

const asks = (listed) => "approval_policy" in firstPolicy([listed], { holdsHosts: true }).get(listed.name);

Deno.test("with no annotations, only a tool whose name and arguments make it plain is a read", () => {
  const reads = [
    ...["get_file_contents owner repo path", "list_commits", "search_code q", "slack_get_users", "getIssue", "git_log"],
    ...["read_query query", "API-post-search query", "API-query-data-source filter", "describe_table table_name"],
  ];
  const acts = [
    ...["query sql", "query query", "run_query query", "get_or_create_user", "find_and_replace", "mark_as_read"],
    ...["log_event", "update_status", "fetch url method", "get_value expression", "frobnicate", "get_*", "push_files"],
  ];
  assert.deepEqual([...reads, ...acts].filter((each) => asks(tool(each))), acts);
});

Deno.test("a server's own word counts before a tool's name", () => {
  assert.ok(asks(tool("get_lock", { readOnlyHint: false })) && asks(tool("get_lock", { destructiveHint: true })));
  assert.ok(!asks(tool("think", { readOnlyHint: true })));
});

Deno.test("a read that takes an address names it as a target, unless the sandbox holds its hosts", () => {
  const nested = tool("get_pages");
  nested.inputSchema.properties.pages = { type: "array", items: { properties: { at: { format: "uri" } } } };
  const tools = [tool("fetch url max_length"), nested, tool("search_mail to"), tool("read_file path")];
  const targets = (holdsHosts) => [...firstPolicy(tools, { holdsHosts }).values()].map(({ trust }) => trust?.targets);
  assert.deepEqual(targets(false), [["url"], ["pages"], undefined, undefined]);
  assert.deepEqual(targets(true), [undefined, undefined, undefined, undefined]);
});
