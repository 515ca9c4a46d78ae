import type { Platform } from "./platform.ts";

export function denoPlatform(): Platform {
  const buffer = new Uint8Array(64 * 1024);
  const filled = (count: number | null): Uint8Array | null => count === null ? null : buffer.subarray(0, count);
  return {
    variable: (name) => Deno.env.get(name),
    write(bytes): void {
      for (let written = 0; written < bytes.length;) written += Deno.stdout.writeSync(bytes.subarray(written));
    },
    read: () => Deno.stdin.read(buffer).then(filled),
    onTerminate(listener): void {
      if (Deno.build.os !== "windows") Deno.addSignalListener("SIGTERM", listener);
    },
    // Touba's supervisor reports crashes, including those from before the SDK loads.
    onCrash(): void {},
  };
}
