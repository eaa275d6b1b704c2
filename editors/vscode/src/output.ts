import { window } from "vscode";
import type { Report } from "./protocol";
import { Transcript } from "./transcript";

/** A program can print far faster than the window can be told of each line. */
const FLUSH_MS = 50;

/** What programs print, and what happens to them. */
export class Output {
  private readonly channel = window.createOutputChannel("autolive", "plaintext");
  private readonly transcript = new Transcript();
  private timer: NodeJS.Timeout | undefined;

  add(report: Report): void {
    if ("state" in report && (report.state === "starting" || report.state === "started")) this.show();
    if (!this.transcript.add(report)) return;
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.transcript.flush(this.channel);
    }, FLUSH_MS);
  }

  show(): void {
    this.channel.show(true);
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.channel.dispose();
  }
}
