// The recent values of each watch. The extension keeps them, and the panel has a copy while it is open.

export const WINDOW_MS = 30_000;
export const MOST_SAMPLES = 600;
export const MOST_FIELDS = 8;
export const MOST_WATCHES = 64;

export interface Sample {
  /** On the extension's clock. */
  time: number;
  /** What can be plotted, by its path within the value: "" for the value itself, or such as ".motors[1].speed". */
  fields: Record<string, number | boolean>;
}

export interface Watch {
  name: string;
  text: string;
  samples: Sample[];
}

export class History {
  readonly watches = new Map<string, Watch>();

  add({ name, text, samples: added }: Watch): void {
    const old = this.watches.get(name);
    if (!old && this.watches.size >= MOST_WATCHES) return;
    const samples = [...(old?.samples ?? []), ...added];
    const start = (samples.at(-1)?.time ?? 0) - WINDOW_MS;
    // A value comes only when it has changed, so the last one before the window says how the plot begins.
    const first = samples.findLastIndex(({ time }) => time <= start);
    this.watches.set(name, { name, text, samples: samples.slice(Math.max(0, first, samples.length - MOST_SAMPLES)) });
  }
}

export function fieldsOf(value: unknown): Sample["fields"] {
  return Object.fromEntries(leaves(value, "").slice(0, MOST_FIELDS));
}

function leaves(value: unknown, path: string): [string, number | boolean][] {
  if (typeof value === "number" || typeof value === "boolean") return [[path, value]];
  if (typeof value !== "object" || value === null) return [];
  const step = (key: string) => (Array.isArray(value) ? `[${key}]` : `.${key}`);
  return Object.entries(value).flatMap(([key, part]) => leaves(part, path + step(key)));
}
