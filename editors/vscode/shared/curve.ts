// From samples to the line of a plot.

import { type Sample, WINDOW_MS } from "./history";

/** A longer gap between samples means that the value stood still, and did not glide to the next one. */
const STILL_MS = 300;

export interface Curve {
  /** In a square from 0 to 100, with the present on the right and `high` at the top. */
  points: [x: number, y: number][];
  low: number;
  high: number;
}

export function curveOf(samples: Sample[], field: string, now: number): Curve {
  const start = now - WINDOW_MS;
  const all: [time: number, value: number][] = [];
  for (const { time, fields } of samples) {
    const last = all.at(-1);
    if (fields[field] === undefined) continue;
    if (last && time - last[0] > STILL_MS) all.push([time, last[1]]);
    all.push([time, Number(fields[field])]);
  }
  all.push([now, all.at(-1)?.[1] ?? 0]);
  const shown = all.slice(
    Math.max(
      0,
      all.findLastIndex(([time]) => time <= start),
    ),
  );
  const values = shown.map(([, value]) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (time: number) => (Math.max(0, time - start) / WINDOW_MS) * 100;
  const y = (value: number) => (high === low ? 50 : ((high - value) / (high - low)) * 100);
  return { points: shown.map(([time, value]) => [x(time), y(value)]), low, high };
}
