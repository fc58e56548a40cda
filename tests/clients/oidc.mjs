// Starts a real identity provider, has the official client sign in through it as two users, and tries bad tokens.
// Takes a plan as its argument and prints what happened.

import { createServer } from "node:http";
import { createRequire } from "node:module";

const plan = JSON.parse(process.argv[2]);
const load = createRequire(`${plan.tools}/`);
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = load("@modelcontextprotocol/client");
const jose = load("jose");
const { Provider } = load("oidc-provider");

const CALLBACK = "http://127.0.0.1/callback";
const { privateKey, publicKey } = await jose.generateKeyPair("RS256", { extractable: true });

async function startProvider() {
  const provider = new Provider(plan.issuer, {
    jwks: { keys: [{ ...(await jose.exportJWK(privateKey)), kid: "one" }] },
    scopes: ["openid", "offline_access", "mcp"],
    extraTokenClaims: (_, token) => ({ groups: token.accountId === "ann" ? ["ops"] : [] }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: () => ({ scope: "mcp", audience: "wasm-exec", accessTokenFormat: "jwt" }),
      },
    },
  });
  const answer = provider.callback();
  const server = createServer(async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return answer(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: params.login_hint, clientId: params.client_id });
    grant.addOIDCScope("mcp");
    grant.addResourceScope(params.resource, "mcp");
    const result = { login: { accountId: params.login_hint }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });
  await new Promise((listening) => server.listen(new URL(plan.issuer).port, "127.0.0.1", listening));
}

/** Follows redirects as a browser does, up to the page that starts with `end`, and gives that page's query. */
async function browse(start, end) {
  const cookies = new Map();
  let url = new URL(start);
  while (!url.href.startsWith(end)) {
    const cookie = [...cookies.values()].join("; ");
    const response = await fetch(url, { redirect: "manual", headers: { cookie } });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0], line.split(";")[0]);
    if (!response.headers.has("location")) throw new Error(`${url}: ${await response.text()}`);
    url = new URL(response.headers.get("location"), url);
  }
  return url.searchParams;
}

async function ask(token, path, body) {
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(plan.site + path, {
    ...request,
    headers: { authorization: `Bearer ${token}` },
  });
  return [response.status, await response.json()];
}

async function signIn(user) {
  const saved = {};
  const authProvider = {
    redirectUrl: CALLBACK,
    clientMetadata: { redirect_uris: [CALLBACK], token_endpoint_auth_method: "none", scope: "mcp" },
    async redirectToAuthorization(url) {
      url.searchParams.set("login_hint", user);
      saved.answer = await browse(url, CALLBACK);
    },
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    authProvider[name] = () => saved[name];
    authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) =>
      Object.assign(saved, { [name]: value });
  }
  const transport = () => new StreamableHTTPClientTransport(new URL(`${plan.site}/mcp`), { authProvider });
  const newClient = () =>
    new Client({ name: "typescript-sdk", version: "1" }, { capabilities: { elicitation: { url: {} } } });
  const refused = transport();
  await newClient()
    .connect(refused)
    .catch((error) =>
      error instanceof UnauthorizedError ? refused.finishAuth(saved.answer) : Promise.reject(error),
    );

  const token = saved.tokens.access_token;
  const [, me] = await ask(token, "/me");
  const found = { user: me.user, admin: me.admin, asked: 0, accounts: [] };
  const client = newClient();
  // What the dashboard does at the address that the person is sent to.
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    found.asked += 1;
    const [, { url }] = await ask(token, `/servers/${params.url.split("login=")[1]}/login`, {});
    await ask(token, "/logins", Object.fromEntries(await browse(url, plan.site)));
    return { action: "accept" };
  });
  await client.connect(transport());
  const code = "await servers.crm.echo({ http: 'account' })";
  const lookAtAccount = async () =>
    found.accounts.push(
      (await client.callTool({ name: "execute_code", arguments: { code } })).content[0].text.trim(),
    );
  return { found, lookAtAccount };
}

async function tryTokens() {
  const claims = { sub: "cy", iss: plan.issuer, aud: "wasm-exec", exp: Math.floor(Date.now() / 1000) + 600 };
  const sign = (changes, key = privateKey, alg = "RS256") =>
    new jose.SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg, kid: "one" }).sign(key);
  const tokens = {
    good: await sign({}),
    expired: await sign({ exp: claims.exp - 602 }),
    forAnother: await sign({ aud: "another" }),
    fromAnother: await sign({ iss: "https://another.example" }),
    unsigned: new jose.UnsecuredJWT(claims).encode(),
    forged: await sign({}, (await jose.generateKeyPair("RS256")).privateKey),
    keyAsSecret: await sign({}, Buffer.from(await jose.exportSPKI(publicKey)), "HS256"),
  };
  for (const [name, token] of Object.entries(tokens)) {
    const [status, body] = await ask(token, "/me");
    tokens[name] = [status, body.error?.message];
  }
  return tokens;
}

await startProvider();
const [ann, bo] = [await signIn("ann"), await signIn("bo")];
for (const user of [ann, bo, ann, bo]) await user.lookAtAccount();
console.log(JSON.stringify({ ann: ann.found, bo: bo.found, tokens: await tryTokens() }));
process.exit();
