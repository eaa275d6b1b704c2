import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createOnigScanner, createOnigString, loadWASM } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const CLASSES: Record<string, RegExp> = {
  name: /^variable\.other\.(auto|zio)/,
  keyword: /^(keyword\.control\.(auto|zio)|storage)/,
  number: /^constant\.numeric/,
  type: /^(entity\.name|support)\.type/,
  function: /^entity\.name\.function/,
  constant: /^(variable\.other\.constant|constant\.(language|other))/,
  directive: /^keyword\.control\.directive/,
  attribute: /^entity\.other\.attribute-name/,
  documentation: /^comment\.line\.documentation/,
  comment: /^comment\.(block|line\.(double-slash|semicolon))/,
  string: /^string/,
  character: /^string\.other\.character/,
};

const wasm = readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const registry = new Registry({
  onigLib: loadWASM(wasm).then(() => ({ createOnigScanner, createOnigString })),
  loadGrammar(scope) {
    const path = `languages/${scope.replace("source.", "")}/grammar.json`;
    return Promise.resolve(parseRawGrammar(readFileSync(path, "utf8"), path));
  },
});

/** The innermost scope at the start of the last `part` of the last line. */
async function scopeOf(language: string, source: string, part: string): Promise<string> {
  const grammar = await registry.loadGrammar(`source.${language}`);
  assert.ok(grammar);
  let [stack, scope] = [INITIAL, ""];
  for (const line of source.split("\\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
    stack = ruleStack;
    scope = tokens.find(({ endIndex }) => endIndex > line.lastIndexOf(part))?.scopes.at(-1) ?? "";
  }
  return scope;
}

for (const [language, cases] of Object.entries({ auto: "tokens.txt", zio: "zio-tokens.txt" })) {
  test(`tokens of ${language} have their classes`, async () => {
    for (const line of readFileSync(`../fixture/${cases}`, "utf8").trim().split("\n").slice(2)) {
      const [source = "", part = "", name = ""] = line.split(" ¦ ");
      const scope = await scopeOf(language, source, part);
      assert.ok(CLASSES[name]?.test(scope), `${line}, but it is ${scope}`);
    }
  });
}

test("every reserved word of the lexer is known", async () => {
  const reserved = /reserved \{\n([^}]*)/.exec(readFileSync("../../syntax/src/auto/kind.rs", "utf8"))?.[1];
  assert.ok(reserved);
  for (const [, word = ""] of reserved.matchAll(/"(\w+)"/g)) {
    assert.match(await scopeOf("auto", word, word), /^(keyword|storage|constant|support)/, word);
  }
});
