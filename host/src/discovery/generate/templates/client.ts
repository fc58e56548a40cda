/// <reference path="./globals.d.ts" />

export const callMCPTool = globalThis.callMCPTool;
