// Asking the server. Every address is relative to the page's own, which holds the token.
const settings = JSON.parse(byId("settings").textContent);
const UNREACHABLE = "The server does not answer. Start `rhythmseg review` again, and open the address that it prints.";

async function request(path, query = {}, body = undefined) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(UNREACHABLE);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  throw new Error(error);
}

async function ask(path, query, body) {
  return (await request(path, query, body)).json();
}

// Remembers the latest promises by key, but none that failed.
function memory(most) {
  const promises = new Map();
  return (key, make) => {
    const promise = promises.get(key) ?? make();
    promises.delete(key);
    promises.set(key, promise);
    promise.catch(() => promises.delete(key));
    if (promises.size > most) promises.delete(promises.keys().next().value);
    return promise;
  };
}

const rememberedSounds = memory(200);

// A recording as the timeline wants it.
function fetchRecording(name) {
  const tile = async (scale, number) => createImageBitmap(await (await request(`tile/${scale}/${number}`, { name })).blob());
  return rememberedSounds(name, async () => ({ name, tile, ...(await ask("sound", { name })) }));
}
