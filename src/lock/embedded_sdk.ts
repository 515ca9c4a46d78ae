import { sha256 } from "../digest.ts";

/** The digest of the SDK that Touba gives to `deno` handlers and to providers. */
export async function embeddedSdkDigest(): Promise<string> {
  const { SDK_FILES } = await import("../handlers/sdk_files.ts");
  return await sha256(JSON.stringify(SDK_FILES));
}
