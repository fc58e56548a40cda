/// <reference path="./globals.d.ts" />

export const listServers = mcp.listServers;
export const listTools = mcp.listTools;
