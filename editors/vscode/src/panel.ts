// The extension's side of the panel of watches. It keeps their history, since a hidden webview loses all that it has.

import { randomUUID } from "node:crypto";
import { commands, Uri, type Webview, type WebviewView, type WebviewViewProvider } from "vscode";
import { fieldsOf, History } from "../shared/history";
import type { FromPanel, ToPanel } from "../shared/messages";
import type { Report } from "./protocol";
import { headline, type Session } from "./status";

export class Panel implements WebviewViewProvider {
  private readonly history = new History();
  private session: Session | undefined;
  /** The view, while its page is listening. */
  private listener: WebviewView | undefined;

  constructor(private readonly assets: Uri) {}

  resolveWebviewView(view: WebviewView): void {
    view.webview.options = { enableScripts: true, localResourceRoots: [this.assets] };
    view.webview.html = page(view.webview, this.assets);
    view.webview.onDidReceiveMessage((message: FromPanel) => this.receive(view, message));
    view.onDidChangeVisibility(() => {
      if (!view.visible) this.listener = undefined;
    });
    view.onDidDispose(() => (this.listener = undefined));
  }

  show(session: Session | undefined): void {
    this.session = session;
    this.post({ kind: "session", headline: session && headline(session), news: session?.news });
  }

  add(report: Report): void {
    if (report.kind === "session" || report.kind === "server") {
      for (const name of this.history.watches.keys()) this.remove(name);
    } else if (report.kind === "event" && report.event === "unwatched") {
      this.remove(report.name);
    } else if (report.kind === "event" && report.event === "value") {
      const now = performance.now();
      const watch = { name: report.name, text: report.text, samples: [{ time: now, fields: fieldsOf(report.value) }] };
      this.history.add(watch);
      this.post({ kind: "samples", watch, now });
    }
  }

  private remove(name: string): void {
    this.history.watches.delete(name);
    this.post({ kind: "unwatched", name });
  }

  private receive(view: WebviewView, message: FromPanel): void {
    switch (message.kind) {
      case "ready":
        this.listener = view;
        this.show(this.session);
        for (const watch of this.history.watches.values())
          this.post({ kind: "samples", watch, now: performance.now() });
        break;
      case "start":
      case "watch":
        void commands.executeCommand(`autolive.${message.kind}`);
        break;
      case "unwatch":
        void commands.executeCommand("autolive.unwatch", message.name);
        break;
      case "set":
        void commands.executeCommand("autolive.set", message.name, message.value);
    }
  }

  private post(message: ToPanel): void {
    void this.listener?.webview.postMessage(message);
  }
}

function page(webview: Webview, assets: Uri): string {
  const asset = (name: string) => webview.asWebviewUri(Uri.joinPath(assets, name)).toString();
  const nonce = randomUUID();
  const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${asset("panel.css")}">
  </head>
  <body><script nonce="${nonce}" src="${asset("panel.js")}"></script></body>
</html>`;
}
