import type { Platform } from "./platform.ts";

export function denoPlatform(): Platform {
  const buffer = new Uint8Array(64 * 1024);
  return {
    variable: (name) => Deno.env.get(name),
    write(bytes): void {
      for (let written = 0; written < bytes.length;) written += Deno.stdout.writeSync(bytes.subarray(written));
    },
    async read(): Promise<Uint8Array | null> {
      const count = await Deno.stdin.read(buffer);
      return count === null ? null : buffer.subarray(0, count);
    },
    onTerminate(listener): void {
      if (Deno.build.os !== "windows") Deno.addSignalListener("SIGTERM", listener);
    },
    // Touba's host reports crashes, including those from before the SDK loads.
    onCrash(): void {},
  };
}
