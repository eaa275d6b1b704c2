// The text of the output channel. VS Code keeps all that a channel is given, so the limit is kept here.

import type { Report } from "./protocol";
import { shortened } from "./text";

export const KEPT_LINES = 5000;
const LONGEST_LINE = 4000;

export class Transcript {
  private lines: string[] = [];
  /** How many of the lines the channel has, or nothing if it has some that are gone from here. */
  private shown: number | undefined = 0;

  /** Tells whether the report had anything to show. */
  add(report: Report): boolean {
    const line = lineOf(report);
    if (line === undefined) return false;
    if (this.lines.push(`${shortened(line, LONGEST_LINE)}\n`) >= 2 * KEPT_LINES) {
      this.lines = this.lines.slice(-KEPT_LINES);
      this.shown = undefined;
    }
    return true;
  }

  flush(channel: Record<"append" | "replace", (text: string) => void>): void {
    channel[this.shown === undefined ? "replace" : "append"](this.lines.slice(this.shown).join(""));
    this.shown = this.lines.length;
  }
}

function lineOf(report: Report): string | undefined {
  switch (report.kind) {
    case "event":
      if (report.event === "output") return report.text;
      return report.event === "value" || report.event === "unwatched" ? undefined : `» ${report.summary}`;
    case "evaluation":
      return report.text;
    case "session":
      return report.state === "stopped" ? "» stopped" : undefined;
    case "job":
      return "text" in report ? report.text : `» ${report.title}: ${report.state}`;
    case "server":
      return undefined;
  }
}
