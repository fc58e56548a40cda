// Signing in and out, and the frame around the views.

import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { test } from "node:test";
import { mockServer, serve } from "./site.mjs";
import { openTab, PHONE } from "./tab.mjs";

const NAME = "dee.with.a.rather.long.name@example.com";
const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const encode = (json) => Buffer.from(JSON.stringify(json)).toString("base64url");
/** What the identity provider sends the browser back with, and the last challenge that it got. */
const provider = { answer: {}, challenge: "" };

const issuer = await mockServer(({ origin, pathname, searchParams: query }, body) => {
  if (pathname === "/keys") return { json: { keys: [publicKey.export({ format: "jwk" })] } };
  if (pathname === "/authorize") {
    provider.challenge = `${query.get("code_challenge_method")} ${query.get("code_challenge")}`;
    const answer = new URLSearchParams({ state: query.get("state"), ...provider.answer });
    return { status: 302, headers: { Location: `${query.get("redirect_uri")}?${answer}` } };
  }
  if (pathname === "/token") {
    const digest = createHash("sha256").update(new URLSearchParams(body).get("code_verifier"));
    if (provider.challenge !== `S256 ${digest.digest("base64url")}`)
      return { json: { error: "invalid_grant" } };
    const claims = { iss: origin, aud: "wasm-exec", sub: NAME, exp: Math.floor(Date.now() / 1000) + 3600 };
    const signed = `${encode({ alg: "ES256" })}.${encode(claims)}`;
    const signature = sign("sha256", Buffer.from(signed), { key: privateKey, dsaEncoding: "ieee-p1363" });
    return { json: { access_token: `${signed}.${signature.toString("base64url")}` } };
  }
  const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` };
  return { json: { issuer: origin, jwks_uri: `${origin}/keys`, ...endpoints } };
});
const oidc = { issuer, audience: "wasm-exec", clientId: "dashboard" };
const team = await serve({ settings: { oidc }, users: { ann: { admin: true }, bo: {} } });
const signedOut = { isSignedIn: false };

async function signIn(tab, token) {
  await tab.field("Token").fill(token);
  await tab.button("Sign in").click();
}

test("a token signs in, and signing out leaves nothing behind", async (t) => {
  await team.run("'a secret plan'", { user: "ann" });
  const tab = await openTab(t, team, "", signedOut);
  await signIn(tab, "wrong");
  await tab.sees("dialog .notice", "refused");
  await tab.inspect("sign-in");
  await signIn(tab, "ann-token");
  await tab.sees("#account", /ann.*admin/);
  await tab.sees(".detail", "a secret plan");
  await tab.button("Sign out").click();
  await tab.sees("dialog");
  assert.doesNotMatch(await tab.page.content(), /a secret plan/);
  assert.equal(await tab.page.evaluate(() => sessionStorage.length), 0);
});

test("the printed link signs in, in a new tab and in one that is asking", async (t) => {
  const site = await serve();
  const address = `#token=${site.tokenOf()}`;
  const asking = await openTab(t, site, "", signedOut);
  await asking.sees("dialog");
  assert.equal(await asking.find("#provider").count(), 0);
  await asking.page.goto(site.url + address);
  for (const tab of [asking, await openTab(t, site, address, signedOut)]) {
    await tab.sees(".empty", "No runs yet");
    assert.equal(tab.page.url(), `${site.url}#/runs`);
  }
  await asking.inspect("welcome");
});

test("a request whose token has lapsed is sent again for the same user, and not for another", async (t) => {
  const tab = await openTab(t, team, "#/tools", { user: "bo" });
  const runLapsed = async (code) => {
    await tab.field("Script").fill(code);
    await tab.button("Run").evaluate((button) => {
      sessionStorage.setItem("wasm-exec-token", "lapsed");
      button.click();
    });
  };
  await runLapsed("'kept'");
  await signIn(tab, "bo-token");
  await tab.sees(".result .output", "kept");
  await runLapsed("'dropped'");
  await signIn(tab, "ann-token");
  await tab.sees("#account", "ann");
  assert.deepEqual((await team.ask("runs?query=dropped", { user: "ann" })).runs, []);
});

test("the identity provider signs in with PKCE, and the link that was followed still holds", async (t) => {
  const tab = await openTab(t, team, "#/approvals", signedOut);
  provider.answer = { error: "access_denied", error_description: "not today" };
  await tab.button("Sign in with your organisation").click();
  await tab.sees("dialog .notice", "not today");
  provider.answer = { code: "agreed" };
  await tab.button("Sign in with your organisation").click();
  await tab.sees("#account", NAME);
  await tab.sees(".empty", "Nothing waits");
  assert.equal(tab.page.url(), `${team.url}#/approvals`);

  await tab.page.setViewportSize({ ...PHONE, width: 320 });
  const cut = await tab.page.$$eval("nav a, #account button", (all) =>
    all.filter((one) => one.scrollWidth > one.clientWidth || one.getBoundingClientRect().right > 320),
  );
  assert.deepEqual(cut, []);
  await tab.inspect("account");
});

test("an answer with another state signs nobody in", async (t) => {
  const tab = await openTab(t, team, "", signedOut);
  provider.answer = { code: "agreed", state: "someone else's" };
  await tab.button("Sign in with your organisation").click();
  await tab.page.waitForURL(/#\/tools$/);
  await tab.sees("dialog");
  assert.equal(await tab.page.evaluate(() => sessionStorage.getItem("wasm-exec-token")), null);
});
