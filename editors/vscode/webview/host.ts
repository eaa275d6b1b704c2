import type { FromPanel } from "../shared/messages";

const host = acquireVsCodeApi();

export function send(message: FromPanel): void {
  host.postMessage(message);
}
