// What the extension and its panel say to each other.

import type { Watch } from "./history";

export type ToPanel =
  | { kind: "session"; headline: string | undefined; news: string | undefined }
  /** `now` is the time on the extension's clock, which may be on another computer. */
  | { kind: "samples"; watch: Watch; now: number }
  | { kind: "unwatched"; name: string };

export type FromPanel =
  | { kind: "ready" | "start" | "watch" }
  | { kind: "unwatch"; name: string }
  | { kind: "set"; name: string; value: string };
