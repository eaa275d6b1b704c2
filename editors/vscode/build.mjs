// Bundles the extension into dist, or the tests into out.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { argv } from "node:process";
import { build } from "esbuild";

/** Our licence, and that of each package in the bundle. */
function licences(inputs) {
  const packages = new Set(inputs.flatMap((input) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const licence = (folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return readFileSync(`${folder}/${file}`, "utf8");
  };
  const theirs = [...packages].map((folder) => `${folder.split("node_modules/").at(-1)}\n\n${licence(folder)}`);
  return [licence("../.."), ...theirs].join("\n---\n\n");
}

async function extension() {
  rmSync("dist", { recursive: true, force: true });
  const common = { bundle: true, minify: true, outdir: "dist", target: "es2022" };
  await build({ ...common, entryPoints: ["webview/panel.ts", "webview/panel.css"] });
  const host = { entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"], metafile: true };
  const { metafile } = await build({ ...common, ...host });
  writeFileSync("dist/LICENSES.txt", licences(Object.keys(metafile.inputs)));
}

async function tests() {
  rmSync("out", { recursive: true, force: true });
  await build({
    entryPoints: ["test/*.test.ts", "test/screenshot.ts"],
    bundle: true,
    outdir: "out",
    platform: "node",
    packages: "external",
  });
}

await { extension, tests }[argv[2]]();
