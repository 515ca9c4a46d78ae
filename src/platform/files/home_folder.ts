/** This user's home. It is read from the environment, since a build of Touba may not ask the system about its user. */
export function homeFolder(): string {
  return Deno.env.get(Deno.build.os === "windows" ? "USERPROFILE" : "HOME") || "/nonexistent";
}
