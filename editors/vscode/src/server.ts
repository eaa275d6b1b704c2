// The life of the one server process, which serves every folder.

import { homedir } from "node:os";
import { commands, EventEmitter, window, workspace } from "vscode";
import { DidChangeConfigurationNotification, ExecuteCommandRequest, State } from "vscode-languageclient/node";
import { findBinary } from "./binary";
import { Client } from "./client";
import type { Report } from "./protocol";
import { binarySetting, serverSettings } from "./settings";
import { inert } from "./text";

const INSTALL = "To install it, run `cargo install --locked --path server/cli` in a checkout of autolive.";

export class Server {
  private readonly reports = new EventEmitter<Report>();
  readonly onReport = this.reports.event;
  private readonly log = window.createOutputChannel("autolive server", { log: true });
  /** Each start or stop waits for the one before it, so that there are never two servers. */
  private client = Promise.resolve<Client | undefined>(undefined);

  async restart(): Promise<void> {
    await (this.client = this.client.then((old) => this.end(old)).then(() => this.launch()));
  }

  async stop(): Promise<void> {
    await (this.client = this.client.then((old) => this.end(old)));
  }

  /** Starts the server if need be. If it cannot be started, the user is told why and there is no answer. */
  async execute<Answer>(command: string, ...args: unknown[]): Promise<Answer | undefined> {
    const client = await (this.client = this.client.then((old) =>
      old && old.state !== State.Stopped ? old : this.end(old).then(() => this.launch()),
    ));
    const request = { command: `autolive.${command}`, arguments: args };
    return (await client?.sendRequest(ExecuteCommandRequest.type, request)) as Answer | undefined;
  }

  async sendSettings(): Promise<void> {
    const client = await this.client;
    if (!client?.isRunning()) return;
    await client.sendNotification(DidChangeConfigurationNotification.type, {
      settings: { autolive: serverSettings() },
    });
  }

  private async launch(): Promise<Client | undefined> {
    const setting = binarySetting();
    const folder = workspace.isTrusted ? workspace.workspaceFolders?.[0]?.uri.fsPath : undefined;
    const binary = findBinary({ setting, workspace: folder, home: homedir(), env: process.env });
    if (!binary) {
      this.reports.fire({ kind: "server", isRunning: false });
      void explainMissing(setting);
      return undefined;
    }
    const client = new Client(binary, this.log);
    for (const kind of ["event", "session", "job"]) {
      client.onNotification(`autolive/${kind}`, (fields: object) => this.reports.fire({ ...fields, kind } as Report));
    }
    client.onDidChangeState(({ newState }) => {
      if (newState !== State.Starting) this.reports.fire({ kind: "server", isRunning: newState === State.Running });
    });
    // The client shows a failure itself.
    return client.start().then(
      () => client,
      () => this.end(client),
    );
  }

  private async end(client: Client | undefined): Promise<undefined> {
    await client
      ?.dispose()
      .catch((error: unknown) => this.log.warn(`The server did not stop in order: ${String(error)}`));
    return undefined;
  }
}

async function explainMissing(setting: string): Promise<void> {
  const problem = setting
    ? `The setting autolive.path is "${setting}", which is not a program.`
    : "autolive is not on the PATH, nor in ~/.cargo/bin.";
  const choice = await window.showErrorMessage(inert(`${problem} ${INSTALL}`), "Try Again", "Open Settings");
  if (choice === "Try Again") await commands.executeCommand("autolive.restartServer");
  if (choice === "Open Settings") await commands.executeCommand("workbench.action.openSettings", "autolive.path");
}
