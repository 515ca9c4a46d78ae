import process from "node:process";

/** Why the launcher cannot start Touba, in the shape of Touba's own errors. */
export class CannotStart extends Error {
  constructor(message, help) {
    super(message);
    this.help = help;
  }

  report() {
    console.error(`error[ExecutableCannotStart]: ${this.message}\n  help: ${this.help}`);
    process.exitCode = 1;
  }
}
