// Usage: node sign-in.js URL CLIENT_ID REDIRECT. Signs in as an editor does, writes, and refreshes its token.
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, clientId, redirectUrl] = process.argv.slice(2);
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl] },
  clientInformation: () => ({ client_id: clientId }),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  // In place of the browser.
  async redirectToAuthorization(address) {
    const reply = await fetch(address, { redirect: "manual" });
    kept.callback = new URL(reply.headers.get("location"));
  },
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "typescript-check", version: "1" });

const first = newTransport();
await newClient()
  .connect(first)
  .catch((error) => {
    if (!(error instanceof UnauthorizedError)) throw error;
  });
if (!kept.callback.searchParams.has("code")) throw new Error(`The issuer refused: ${kept.callback}`);
await first.finishAuth(kept.callback.searchParams.get("code"));

const client = newClient();
await client.connect(newTransport());
const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
await call("rlm_init", { project_name: "signed-in" });
const saved = await call("remember_fact", { project_name: "signed-in", title: "Use pnpm", summary: "Not npm" });
kept.tokens = { ...kept.tokens, access_token: "no.longer.valid" };
const { memory } = await call("get_memory_detail", { id: saved.memory_id });
await client.close();
console.log(JSON.stringify(memory));
