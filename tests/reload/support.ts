import { until } from "../support/touba.ts";

export const HELD = "waits for an operator";
export const APPLIED = "is in force as it is now";
export const REFUSED = "what was in force stays so";

export function soon(holds, what) {
  return until(holds, what, 20_000);
}

/** Makes a change, and waits until each of these logs has said the words since. Gives what the first has said. */
export async function logged(logs, words, change) {
  const lengths = logs.map((log) => log().length);
  const said = () => logs.map((log, index) => log().slice(lengths[index]));
  await change();
  await soon(() => said().every((text) => text.includes(words)), `the log says "${words}"`)
    .catch((thrown) => Promise.reject(new Error(`${thrown.message}:\n${said().join("\n")}`)));
  return said()[0];
}

/** The digests of the changes that the Authority page offers to accept. */
export async function heldDigests(operator) {
  const { html } = await operator.get("/authority");
  return [...html.matchAll(/name="digest" value="(.+?)"/g)].map(([, digest]) => digest);
}

export async function namesOf(client) {
  return (await client.listTools()).tools.map(({ name }) => name).sort();
}

/** Counts the notices that the list of tools has changed. */
export function countNotices(client) {
  const notices = { count: 0 };
  client.setNotificationHandler("notifications/tools/list_changed", () => void notices.count++);
  return notices;
}
