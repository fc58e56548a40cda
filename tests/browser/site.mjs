// A `serve --http` with a home of its own, and the servers that tests put around it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

/** From `tests/it/http/browser.rs`, which runs each test file in a scratch folder. */
export const plan = JSON.parse(process.env.BROWSER_TEST_PLAN);
/** It only keeps a failing test from hanging. */
export const PATIENCE_MS = Number(process.env.BROWSER_TEST_PATIENCE_MS ?? 60_000);
export const MARKUP = "<img id=injected src=x onerror=alert(1)>";

const cleanups = [];
after(() => Promise.all(cleanups.map((cleanUp) => cleanUp())));

export const scratch = () => mkdtempSync(resolve("scratch-"));

/** The config entry of the test upstream. */
export const upstream = (...flags) => ({ ...plan.upstream, args: [...plan.upstream.args, ...flags] });

/** The test upstream over HTTP. Gives its URL. */
export async function remoteUpstream(...flags) {
  const child = spawn(plan.upstream.command, [join(dirname(plan.upstream.args[0]), "remote.py"), ...flags]);
  cleanups.push(() => child.kill());
  return (await once(createInterface(child.stdout), "line"))[0];
}

/** `answer` gets a request's URL and body, and gives `{status, headers, json}`. Gives the server's origin. */
export async function mockServer(answer) {
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const { status = 200, headers = {}, json = {} } = await answer(url, await text(request));
    response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanups.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Polls until `look` gives something, and gives that. */
export async function eventually(look, what = String(look)) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

/** Each of `users` has the token `NAME-token`. Without users, the token is the one that the server makes. */
export async function serve({
  servers = { up: upstream() },
  settings = {},
  users,
  env = {},
  port = 0,
  home,
} = {}) {
  if (!home) {
    home = scratch();
    mkdirSync(join(home, "cache"));
    symlinkSync(realpathSync(join(process.env.WASM_EXEC_HOME, "cache/engines")), join(home, "cache/engines"));
  }
  const entries = Object.entries(users ?? {}).map(([name, user]) => [
    name,
    { token: `${name}-token`, ...user },
  ]);
  const wasmExec = { ...settings, users: Object.fromEntries(entries) };
  writeFileSync(join(home, "config.json"), JSON.stringify({ mcpServers: servers, wasmExec }));
  const child = spawn(plan.binary, ["serve", "--http", `127.0.0.1:${port}`, "--drain", "1ms"], {
    env: { PATH: process.env.PATH, WASM_EXEC_HOME: home, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const stop = (signal) => {
    child.kill(signal);
    return exited;
  };
  cleanups.push(stop);
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const printed = (pattern) =>
    eventually(() => {
      assert.equal(child.exitCode, null, log);
      return pattern.exec(log)?.[1];
    });
  const url = `${await printed(/Listening on (\S+) /)}/`;
  const ownToken = users ? undefined : await printed(/#token=(\S+)\n/);
  const tokenOf = (user) => (user ? `${user}-token` : ownToken);

  async function ask(path, { body, user } = {}) {
    const headers = { Authorization: `Bearer ${tokenOf(user)}` };
    const response = await fetch(url + path, {
      headers,
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
    });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  return {
    url,
    home,
    tokenOf,
    ask,
    /** Gives the run's id. */
    run: async (code, { user, ...options } = {}) =>
      (await ask("execute", { body: { code, ...options }, user })).id,
    kill: () => stop("SIGKILL"),
    restart: () => serve({ servers, settings, users, env, home, port: new URL(url).port }),
  };
}
