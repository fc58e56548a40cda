// Drives a server with an official TypeScript SDK. Takes a plan as its argument and prints what happened.

import { createRequire } from "node:module";

const plan = JSON.parse(process.argv[2]);
const load = createRequire(`${plan.tools}/`);
const [questions, progress] = [[], []];
const info = { name: "typescript-sdk", version: "1" };
const capabilities = { elicitation: {} };
const onprogress = ({ message }) => progress.push(message);

function answer({ params }) {
  questions.push(params.message);
  return plan.answers.shift();
}

function version2() {
  const { Client, StreamableHTTPClientTransport } = load("@modelcontextprotocol/client");
  const mode = plan.version < "2026" ? "legacy" : { pin: plan.version };
  const client = new Client(info, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", answer);
  return {
    client,
    Http: StreamableHTTPClientTransport,
    Stdio: load("@modelcontextprotocol/client/stdio").StdioClientTransport,
    call: (request) => client.callTool(request, { onprogress }),
  };
}

function version1() {
  const client = new (load("@modelcontextprotocol/sdk/client/index.js").Client)(info, { capabilities });
  client.setRequestHandler(load("@modelcontextprotocol/sdk/types.js").ElicitRequestSchema, answer);
  return {
    client,
    Http: load("@modelcontextprotocol/sdk/client/streamableHttp.js").StreamableHTTPClientTransport,
    Stdio: load("@modelcontextprotocol/sdk/client/stdio.js").StdioClientTransport,
    call: (request) => client.callTool(request, undefined, { onprogress }),
  };
}

const { client, Http, Stdio, call } = plan.sdk === 1 ? version1() : version2();
const [command, ...args] = plan.command ?? [];
await client.connect(plan.url ? new Http(new URL(plan.url)) : new Stdio({ command, args, env: process.env }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const request of plan.calls) results.push(await call(request));
console.log(
  JSON.stringify({ version: client.getNegotiatedProtocolVersion?.(), tools, results, questions, progress }),
);
await client.close();
