import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { open, valueFrom } from "./helpers.js";

class Point {
  x = 1;
}

class Private {
  #x = 1;
  get x() {
    return this.#x;
  }
}

const circle = {};
circle.self = circle;

test("a result is converted without loss", async (t) => {
  const cases = [
    [undefined, null],
    ['{"text": "stays text"}', '{"text": "stays text"}'],
    [{ result: 1, left: undefined }, { result: 1 }],
    [
      new Map([
        ["a", new Set([1])],
        [2, null],
      ]),
      { a: [1], 2: null },
    ],
    [
      [new Date(0), new URL("https://a.example/")],
      ["1970-01-01T00:00:00.000Z", "https://a.example/"],
    ],
    [
      [Buffer.from("abc").subarray(1), new Uint8Array([255]).buffer],
      ["YmM=", "/w=="],
    ],
    [new Float32Array([0.5]), [0.5]],
    [
      [new Point(), Object.create(null), runInNewContext("({})")],
      [{ x: 1 }, {}, {}],
    ],
    [JSON.parse('{"__proto__": 1}'), JSON.parse('{"__proto__": 1}')],
    ["\ud83d\n\u2028", "\ufffd\n\u2028"],
  ];
  const box = await open(t, { get: { run: ({ index }) => cases[index][0] } });
  for (const [index, [, expected]] of cases.entries()) {
    assert.deepEqual(await valueFrom(box.run(`await servers.app.get({index: ${index}})`)), expected);
  }
});

test("a result that JSON cannot hold is an error with its path", async (t) => {
  const cases = [
    [Number.NaN, "NaN"],
    [-Infinity, "-Infinity"],
    [undefined, "undefined"],
    [new Date("never"), "an invalid Date"],
    [() => {}, "a function"],
    [Symbol(), "a symbol"],
    [Promise.resolve(), "an instance of Promise"],
    [new Error(), "an instance of Error"],
    [/a/, "an instance of RegExp"],
    [new Headers(), "an instance of Headers"],
    [[1].values(), "an instance of Array Iterator"],
    [new Private(), "an instance of Private"],
    [new Map([[{}, 1]]), "a Map with a key"],
    [
      new Map([
        [1, 1],
        ["1", 2],
      ]),
      "a Map with two keys",
    ],
  ];
  const run = ({ index }) => (index in cases ? { rows: [cases[index][0]] } : circle);
  const box = await open(t, { get: { run } });
  const failure = async (index) => (await box.run(`await servers.app.get({index: ${index}})`)).error.message;
  for (const [index, [, what]] of cases.entries()) {
    assert.match(await failure(index), new RegExp(`\`result\\.rows\\[0\\]\` is ${what}`));
  }
  assert.match(await failure(-1), /`result\.self` is a circular reference/);
});

for (const [language, code] of [
  ["javascript", "[mcp.input, await servers.app.echo({value: mcp.input})]"],
  ["python", "[mcp.input, await servers.app.echo(value=mcp.input)]"],
]) {
  test(`numbers stay exact through ${language}`, async (t) => {
    const integers = [2 ** 53 - 1, 2n ** 53n, -(2n ** 53n) - 1n, 10n ** 40n + 1n];
    const input = [
      ...integers,
      0.1 + 0.2,
      6.02e23,
      "\\",
      'a" 12345678901234567890',
      { "12345678901234567890": 1 },
    ];
    const seen = [];
    const box = await open(t, { echo: { run: ({ value }) => seen.push(value) && value } });
    assert.deepEqual(
      [...(await valueFrom(box.run(code, { language, input }))), ...seen],
      [input, input, input],
    );
  });
}

test("a large double does not pass for an exact integer", async (t) => {
  const box = await open(t);
  assert.deepEqual(await valueFrom(box.run("[typeof mcp.input, mcp.input === 1e18]", { input: 1e18 })), [
    "number",
    true,
  ]);
});

test("a long message survives being read in pieces", async (t) => {
  const text = '😀"\n'.repeat(100_000);
  const box = await open(t, { echo: { run: (given) => given } });
  const input = { text, id: 2n ** 64n };
  assert.deepEqual(await valueFrom(box.run("await servers.app.echo(mcp.input)", { input })), input);
});
