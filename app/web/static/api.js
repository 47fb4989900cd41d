// Calls to /api/v1. Addresses are relative, so the console also works under a proxy's sub-path.

export async function request(path, options = {}) {
  const response = await fetch(`api/v1/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("Canthus cannot be reached.");
  });
  if (response.status === 401) location.assign("login");
  if (!response.ok) {
    const { message = response.statusText } = await response.json().catch(() => ({}));
    throw new Error(`${message.charAt(0).toUpperCase()}${message.slice(1)}.`);
  }
  return response;
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export async function send(method, path, body) {
  const plain = body && !(body instanceof FormData);
  const headers = plain ? { "content-type": "application/json" } : {};
  const response = await request(path, { method, headers, body: plain ? JSON.stringify(body) : body });
  return response.status === 204 ? null : response.json();
}
