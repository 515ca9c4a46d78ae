/** A placeholder for a handler's `cwd`: the folder in which Touba itself was started, which an MCP client chooses. */
export const CLIENT_FOLDER = "{touba.cwd}";

/** A placeholder for a server's `variables`: its private home folder, whose path differs between machines. */
export const PRIVATE_HOME = "{touba.home}";
