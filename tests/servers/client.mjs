// The TypeScript SDK's client: list, call, then empty the manifest and wait for the notice.
import { writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const noticed = new Promise((done) => client.setNotificationHandler(ToolListChangedNotificationSchema, done));
await client.connect(
  args.length
    ? new StdioClientTransport({ command, args, env: process.env })
    : new StreamableHTTPClientTransport(new URL(command)),
);
const tools = (await client.listTools()).tools.length;
const result = (await client.callTool({ name: "noisy", arguments: { text: "hi" } })).structuredContent;
writeFileSync("lackpy.yaml", "version: 1\n");
await noticed;
console.log(JSON.stringify({ tools, result, after: (await client.listTools()).tools.length }));
await client.close();
