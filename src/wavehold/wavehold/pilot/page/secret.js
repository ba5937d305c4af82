// Where the page finds its secret. The browser may refuse storage, in a frame above all.

/** Those from the address and from storage, and a function that stores one. */
export function secretsUnder(key) {
  const inAddress = new URLSearchParams(location.hash.slice(1)).get("secret");
  let stored = null;
  try {
    stored = key && localStorage.getItem(key);
  } catch {}
  const remember = (secret) => {
    try {
      if (key) localStorage.setItem(key, secret);
    } catch {}
  };
  return [[inAddress, stored].filter(isSecret), remember];
}

export const isSecret = (text) => /^[\w-]{16,128}$/.test(text ?? "");
