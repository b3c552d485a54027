// What is on show is in the URL's fragment, so every control is a link and every view has an address.

/** @typedef {{pipeline?: string, stage?: string, tab?: string, key?: string}} Route */

/** @returns {Route} */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Route} place */
export const link = (place) =>
  `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value !== undefined))}`;

/**
 * Takes the token out of an address that ends in #token=..., a part that browsers send to nobody.
 * A "+" in it stays one, as base64 has them.
 */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token !== null) history.replaceState(null, "", link({ ...route(), ...{ token: undefined } }));
  return token;
}
