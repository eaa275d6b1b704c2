import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createOnigScanner, createOnigString, loadWASM } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const CLASSES: Record<string, RegExp> = {
  name: /^variable\.other\.auto/,
  keyword: /^(keyword\.control\.auto|storage)/,
  number: /^constant\.numeric/,
  type: /^(entity\.name|support)\.type/,
  function: /^entity\.name\.function/,
  constant: /^variable\.other\.constant/,
  directive: /^keyword\.control\.directive/,
  attribute: /^entity\.other\.attribute-name/,
  documentation: /^comment\.line\.documentation/,
  comment: /^comment\.(block|line\.double-slash)/,
  string: /^string/,
};

const GRAMMAR = "languages/auto/grammar.json";
const wasm = readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const registry = new Registry({
  onigLib: loadWASM(wasm).then(() => ({ createOnigScanner, createOnigString })),
  loadGrammar: () => Promise.resolve(parseRawGrammar(readFileSync(GRAMMAR, "utf8"), GRAMMAR)),
});

/** The innermost scope at the start of the last `part` of the last line. */
async function scopeOf(source: string, part: string): Promise<string> {
  const grammar = await registry.loadGrammar("source.auto");
  assert.ok(grammar);
  let [stack, scope] = [INITIAL, ""];
  for (const line of source.split("\\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
    stack = ruleStack;
    scope = tokens.find(({ endIndex }) => endIndex > line.lastIndexOf(part))?.scopes.at(-1) ?? "";
  }
  return scope;
}

test("tokens have their classes", async () => {
  for (const line of readFileSync("../fixture/tokens.txt", "utf8").trim().split("\n").slice(2)) {
    const [source = "", part = "", name = ""] = line.split(" ¦ ");
    const scope = await scopeOf(source, part);
    assert.ok(CLASSES[name]?.test(scope), `${line}, but it is ${scope}`);
  }
});

test("every reserved word of the lexer is known", async () => {
  const reserved = /reserved \{\n([^}]*)/.exec(readFileSync("../../syntax/src/auto/kind.rs", "utf8"))?.[1];
  assert.ok(reserved);
  for (const [, word = ""] of reserved.matchAll(/"(\w+)"/g)) {
    assert.match(await scopeOf(word, word), /^(keyword|storage|constant|support)/, word);
  }
});
