import { type Client, clientBinding } from "../manifest/clients.ts";
import { diffBinding, type DiffContext, may } from "./diff_binding.ts";
import { type Change, change, under } from "./rules.ts";

export function diffClient(context: DiffContext, name: string, before?: Client, after?: Client): Change[] {
  if (!after) return change("narrower", "is no longer a client, so touba exec does not start it");
  return [
    ...diffBinding(context, before && clientBinding(name, before), clientBinding(name, after))
      .map((each) => ({ ...each, path: each.path[0] === "handler" ? each.path.slice(1) : each.path })),
    ...under("home_files", may("start with a copy of")(before?.home_files, after.home_files)),
  ];
}
