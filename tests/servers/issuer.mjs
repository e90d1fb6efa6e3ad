// A real OpenID provider (oidc-provider) on loopback. It prints its address, then serves.
// Anyone can sign in under any name; the part after a dot is a group, as in "ann.staff".
// Under /control, a test mints tokens, rotates the key, and makes the provider fail.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const require = createRequire(`${process.argv[2]}/`);
const { Provider, errors } = await import(pathToFileURL(require.resolve("oidc-provider")));
const { createLocalJWKSet, jwtVerify } = await import(pathToFileURL(require.resolve("jose")));

const DEVICE = "urn:ietf:params:oauth:grant-type:device_code";
const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const state = { lifetime: 3600, failing: false, requests: [] };
const cookieKeys = [randomUUID()];
const storage = new Map();
let keys = [newKey()];
let provider;

function newKey() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { ...privateKey.export({ format: "jwk" }), kid: randomUUID() };
}

// Unlike the provider's own memory store, this one outlives a rotation.
class Adapter {
  constructor(model) { this.prefix = `${model}:`; }
  async upsert(id, payload) { storage.set(this.prefix + id, payload); }
  async find(id) { return storage.get(this.prefix + id); }
  async findByUid(uid) { return this.where("uid", uid)[0]?.[1]; }
  async findByUserCode(code) { return this.where("userCode", code)[0]?.[1]; }
  async consume(id) { storage.get(this.prefix + id).consumed = Math.floor(Date.now() / 1000); }
  async destroy(id) { storage.delete(this.prefix + id); }
  async revokeByGrantId(id) { for (const [key] of this.where("grantId", id)) storage.delete(key); }
  where(field, value) {
    return [...storage].filter(([key, item]) => key.startsWith(this.prefix) && item[field] === value);
  }
}

function resourceServer(audience) {
  return { scope: "tools", audience, accessTokenFormat: "jwt" };
}

async function mint(accountId, audience, expiresIn) {
  const client = await provider.Client.find("cli");
  const token = new provider.AccessToken({ accountId, client, scope: "tools", expiresIn });
  token.resourceServer = new provider.ResourceServer("urn:test", resourceServer(audience));
  return token.save();
}

async function exchange(ctx) {
  const { subject_token, audience } = ctx.oidc.params;
  const published = keys.map(({ kty, n, e, kid }) => ({ kty, n, e, kid }));
  const { payload } = await jwtVerify(subject_token, createLocalJWKSet({ keys: published })).catch(() => {
    throw new errors.InvalidGrant();
  });
  ctx.body = {
    access_token: await mint(payload.sub, audience, state.lifetime),
    issued_token_type: "urn:ietf:params:oauth:token-type:access_token",
    token_type: "Bearer",
    expires_in: state.lifetime,
  };
}

function start(issuer) {
  provider = new Provider(issuer, {
    adapter: Adapter,
    jwks: { keys },
    cookies: { keys: cookieKeys },
    scopes: ["openid", "offline_access", "tools"],
    clients: [
      {
        client_id: "cli",
        application_type: "native",
        token_endpoint_auth_method: "none",
        redirect_uris: ["http://127.0.0.1/callback"],
        grant_types: ["authorization_code", "refresh_token", DEVICE],
      },
      {
        client_id: "gateway",
        client_secret: "gateway-secret",
        redirect_uris: [],
        response_types: [],
        grant_types: [EXCHANGE, "client_credentials"],
      },
    ],
    features: {
      clientCredentials: { enabled: true },
      deviceFlow: { enabled: true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        defaultResource: () => "urn:api",
        useGrantedResource: () => true,
        getResourceServerInfo: (ctx, resource) => resourceServer(resource === "urn:api" ? "api" : "lackpy"),
      },
    },
    findAccount: (ctx, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    extraTokenClaims: (ctx, token) => ({ groups: token.accountId?.split(".").slice(1) }),
    // A refresh token works once; its second use ends the whole login.
    rotateRefreshToken: true,
    ttl: { AccessToken: () => state.lifetime },
  });
  provider.registerGrantType(EXCHANGE, exchange, ["subject_token", "subject_token_type", "audience"]);
  provider.use(async (ctx, next) => {
    await next();
    state.requests.push({ path: ctx.path, grant: ctx.oidc?.params?.grant_type, status: ctx.status });
  });
}

const controls = {
  token: ({ name, audience = "lackpy", lifetime = 3600 }) => mint(name, audience, lifetime),
  set: (changes) => Object.assign(state, changes) && null,
  requests: () => state.requests.splice(0),
  // A new key signs from now on. The older ones stay published until they are retired.
  rotate: () => { keys = [newKey(), ...keys]; start(provider.issuer); return null; },
  retire: () => { keys = keys.slice(0, 1); start(provider.issuer); return null; },
};

const server = createServer(async (request, response) => {
  const control = controls[request.url.match(/^\/control\/(\w+)$/)?.[1]];
  if (control) response.end(JSON.stringify(await control(await json(request))));
  else if (state.failing) response.writeHead(503).end("down for a moment");
  else provider.callback()(request, response);
});
server.listen(0, "127.0.0.1", () => {
  console.info = console.warn = () => {};
  start(`http://127.0.0.1:${server.address().port}`);
  console.log(provider.issuer);
});
