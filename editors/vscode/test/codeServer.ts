// A VS Code of its own for a test: code-server on the loopback address, with the packaged extension installed.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { findBinary } from "../src/binary";

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "security.workspace.trust.startupPrompt": "never",
  "security.workspace.trust.banner": "never",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "files.autoSave": "off",
  "git.enabled": false,
};

export function programPath(name: string): string {
  const path = findBinary({ setting: name, workspace: undefined, home: "", env: process.env });
  assert.ok(path, `${name} is not on the PATH`);
  return path;
}

export function binaryUnderTest(): string {
  assert.ok(process.env.AUTOLIVE, "set AUTOLIVE to the binary");
  return resolve(process.env.AUTOLIVE);
}

/** A home folder with a copy of a project, and at first no `autolive`. */
export class Home {
  readonly path = mkdtempSync(join(tmpdir(), "autolive-"));
  readonly project: string;

  constructor(source: string, name: string) {
    this.project = join(this.path, name);
    cpSync(source, this.project, { recursive: true });
    this.write("../data/User/settings.json", JSON.stringify(SETTINGS));
  }

  /** The path starts from the project. */
  write(file: string, text: string, mode = 0o644): void {
    mkdirSync(dirname(join(this.project, file)), { recursive: true });
    writeFileSync(join(this.project, file), text, { mode });
  }

  installBinary(): void {
    mkdirSync(join(this.path, ".cargo/bin"), { recursive: true });
    symlinkSync(binaryUnderTest(), join(this.path, ".cargo/bin/autolive"));
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true, maxRetries: 10 });
  }
}

export interface CodeServer {
  url: string;
  stop(): Promise<void>;
}

export async function startCodeServer(home: Home, ...flags: string[]): Promise<CodeServer> {
  const program = programPath("code-server");
  const env = { HOME: home.path, PATH: `${dirname(program)}:/usr/bin:/bin`, EXTENSIONS_GALLERY: "{}" };
  const folders = ["--extensions-dir", join(home.path, "extensions"), "--user-data-dir", join(home.path, "data")];
  execFileSync(program, [...folders, "--install-extension", resolve("autolive.vsix")], { env, stdio: "pipe" });

  const local = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-proxy"];
  const quiet = ["--disable-telemetry", "--disable-update-check"];
  // In a process group of its own, so that its children can be stopped with it.
  const child = spawn(program, [...folders, ...local, ...quiet, ...flags], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  const kill = () => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
  };
  process.once("exit", kill);
  const url = await new Promise<string>((found, failed) => {
    createInterface(child.stdout).on("line", (line) => {
      const address = /listening on (http:\S+)/.exec(line)?.[1];
      if (address) found(address);
    });
    exited.then(() => failed(new Error("code-server ended before it listened")), failed);
  });
  return {
    url,
    async stop() {
      kill();
      await exited;
    },
  };
}
