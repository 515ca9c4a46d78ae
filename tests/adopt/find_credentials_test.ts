import assert from "node:assert/strict";
import { findCredentials } from "../../src/tooling/mcp/adopt/find_credentials.ts";

const KEY = "q7Xm2Vw4Lp9Rt5Yk3Hn8";

function masked(text, name) {
  return findCredentials(text, name).reduceRight(
    (rest, { start, end }) => `${rest.slice(0, start)}*${rest.slice(end)}`,
    text,
  );
}

Deno.test("a credential is found by its name, its place or its look", () => {
  const cases = [
    ["hunter-two", "PGPASSWORD", "*"],
    ["plain words", "apiKey", "*"],
    ["Bearer short", "Authorization", "Bearer *"],
    ["value", "X-Api-Key", "*"],
    ["ghp_notARealKey0000000", "GH", "*"],
    [KEY, "", "*"],
    ["--access-token=opaque-word", "", "--access-token=*"],
    ["SLACK_BOT_TOKEN=opaque-word", "e", "SLACK_BOT_TOKEN=*"],
    ["Authorization: Bearer opaque-word", "header", "Authorization: Bearer *"],
    [
      '{"Authorization": "Bearer opaque-word", "Version": "2022-06-28"}',
      "HEADERS",
      '{"Authorization": "Bearer *", "Version": "2022-06-28"}',
    ],
    ["https://api.example/mcp?region=eu&apiKey=opaque-word", "", "https://api.example/mcp?region=eu&apiKey=*"],
    [`https://api.example/s/${KEY}/mcp`, "", "https://api.example/s/*/mcp"],
    [`/s/${KEY}/mcp`, "", "/s/*/mcp"],
    ["Server=db;User=app;Password=opaque-word;", "", "Server=db;User=app;Password=*;"],
    [`postgresql://app:${KEY}@db.example/shop`, "DATABASE_URL", "postgresql://app:*@db.example/shop"],
    [
      "https://hooks.example/services/T0AAA/B0BBB/abcdEFGHijklMNOPqrstUVWX",
      "",
      "https://hooks.example/services/T0AAA/B0BBB/*",
    ],
    ["root:s3cretPassword@tcp(localhost:3306)/db", "MYSQL", "root:*@tcp(localhost:3306)/db"],
    ["postgres://app:with/slash-9word@db.example/shop", "", "postgres://app:*@db.example/shop"],
    ["Server=db;User Id=sa;Password=two words", "DB", "Server=db;User Id=sa;Password=*"],
    ["reader:opaque-word", "user", "*"],
    // The word alone would turn up in honest results.
    ["postgresql://postgres:postgres@localhost/shop", "", "*"],
  ];
  assert.deepEqual(cases.map(([text, name]) => masked(text, name)), cases.map(([, , expected]) => expected));
});

Deno.test("settings, paths and packages are no credentials", () => {
  const cases = [
    ["@modelcontextprotocol/server-filesystem@2026.1.14"],
    ["awslabs.aws-documentation-mcp-server@latest"],
    [`ghcr.example/tools/server@sha256:${"ab12".repeat(16)}`],
    ["GITHUB_PERSONAL_ACCESS_TOKEN", "e"],
    ["https://auth.example/token", "TOKEN_URL"],
    ["true", "AUTH_ENABLED"],
    ["4096", "MAX_TOKENS"],
    ["oauth", "AUTH_MODE"],
    ["./keys/service-account.json", "GOOGLE_APPLICATION_CREDENTIALS"],
    [`${import.meta.dirname}/${KEY}`],
    ["postgresql://localhost/shop"],
    ["npm:some-server@1.2.0"],
    ["http://localhost:4873/@scope/server"],
    ["git+https://git.example/team/server@main"],
    ["getPullRequestComments,listAPIKeyNames"],
    ["1000:1000", "user"],
    ["--allowed-origins=https://a.example;https://b.example"],
  ];
  assert.deepEqual(cases.filter(([text, name]) => findCredentials(text, name).length > 0), []);
});
