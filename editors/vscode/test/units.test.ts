// What would take too long, or be too fiddly, to bring about in a real window.

import assert from "node:assert/strict";
import { basename, dirname, relative } from "node:path";
import { test } from "node:test";
import { curveOf } from "../shared/curve";
import { fieldsOf, History, MOST_FIELDS, MOST_SAMPLES, MOST_WATCHES, WINDOW_MS } from "../shared/history";
import { findBinary } from "../src/binary";
import { KEPT_LINES, Transcript } from "../src/transcript";

const sample = (time: number, value: number) => ({ time, fields: { "": value } });

test("the numbers in a value are found by their paths", () => {
  const fields = fieldsOf({ name: "fan", motors: [{ speed: 3, on: true }], spare: null });
  assert.deepEqual(fields, { ".motors[0].speed": 3, ".motors[0].on": true });
  assert.equal(Object.keys(fieldsOf(Array<number>(64).fill(1))).length, MOST_FIELDS);
});

test("the history is bounded", () => {
  const history = new History();
  for (let count = 0; count < 2 * MOST_SAMPLES; count++) {
    history.add({ name: "fast", text: "", samples: [sample(count, count)] });
    history.add({ name: "slow", text: "", samples: [sample(count * WINDOW_MS, count)] });
    history.add({ name: `other${count}`, text: "", samples: [] });
  }
  assert.equal(history.watches.get("fast")?.samples.length, MOST_SAMPLES);
  assert.equal(history.watches.get("slow")?.samples.length, 2);
  assert.equal(history.watches.size, MOST_WATCHES);
});

test("a value that stood still is drawn as a step, and holds until now", () => {
  const { points, low, high } = curveOf([sample(-9000, 99), sample(-5000, 2), sample(WINDOW_MS / 2, 4)], "", WINDOW_MS);
  assert.deepEqual([low, high, points.join(" ")], [2, 4, "0,100 50,100 50,0 100,0"]);
});

test("the output keeps its last lines, in order", () => {
  const transcript = new Transcript();
  let shown = "";
  const channel = { append: (text: string) => (shown += text), replace: (text: string) => (shown = text) };
  const count = 5.5 * KEPT_LINES;
  for (let line = 1; line <= count; line++) {
    transcript.add({ kind: "job", title: "run", text: String(line) });
    if (line % 250 === 0) transcript.flush(channel);
  }
  const lines = shown.trimEnd().split("\n").map(Number);
  assert.ok(lines.length >= KEPT_LINES && lines.length < 2 * KEPT_LINES);
  assert.ok(lines.every((line, index) => line === count - lines.length + index + 1));
});

test("the binary is never found by way of the current folder", () => {
  const binary = process.execPath;
  const find = (setting: string, PATH: string, workspace?: string) =>
    findBinary({ setting, workspace, home: dirname(binary), env: { PATH } });
  assert.equal(find(basename(binary), dirname(binary)), binary);
  assert.equal(find(`~/${basename(binary)}`, ""), binary);
  assert.equal(find(relative(".", binary), "", process.cwd()), binary);
  assert.equal(find(relative(".", binary), ""), undefined);
  assert.equal(find(basename(binary), relative(".", dirname(binary))), undefined);
});
