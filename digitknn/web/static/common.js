// What the page's scripts share.

export const byId = (id) => document.getElementById(id);
export const toBytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

// Text always goes in as text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function call(method, path, body) {
  const response = await fetch(`api/${path}`, { method, body }).catch(() => {
    throw new Error("The server does not answer. Is digitknn draw still running?");
  });
  const reply = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}
