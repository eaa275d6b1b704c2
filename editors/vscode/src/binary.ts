import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, join } from "node:path";

export interface Search {
  /** A path, a bare name, or "" for the usual name. */
  setting: string;
  /** What a relative path starts from. There is none in an untrusted workspace. */
  workspace: string | undefined;
  home: string;
  env: NodeJS.ProcessEnv;
}

/** Finds the server's binary. The answer is absolute, so the folder that it is started in has no say. */
export function findBinary(search: Search): string | undefined {
  const endings = process.platform === "win32" ? [".exe", ""] : [""];
  return candidates(search)
    .filter((path) => isAbsolute(path))
    .flatMap((path) => endings.map((ending) => path + ending))
    .find(isExecutable);
}

function candidates({ setting, workspace, home, env }: Search): string[] {
  const name = setting || "autolive";
  if (name === basename(name)) {
    const folders = [...(env.PATH ?? "").split(delimiter), join(env.CARGO_HOME ?? join(home, ".cargo"), "bin")];
    return folders.map((folder) => join(folder, name));
  }
  if (/^~[/\\]/.test(name)) return [join(home, name.slice(2))];
  return [isAbsolute(name) ? name : join(workspace ?? "", name)];
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
