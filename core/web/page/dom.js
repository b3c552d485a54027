// Views build fresh elements and show() patches the page to match, so that focus, selection, typing
// and scrolling outlast a refresh. Strings only ever become text nodes, never markup.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | undefined>} Attributes
 */

/** @param {(Child | Child[])[]} children */
const nodes = (children) => children.flat().flatMap((child) =>
  !child ? [] : typeof child === "string" ? new Text(child) : child);

/**
 * The content security policy allows a style only by way of the property.
 * @param {Element} element @param {string} name @param {string} value
 */
function setAttribute(element, name, value) {
  if (name === "style" && element instanceof HTMLElement) element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {string} namespace */
const maker = (namespace) =>
  /**
   * @param {string} selector "tag.class.class"
   * @param {Attributes} [attributes] those that are false or undefined are left out
   * @param {(Child | Child[])[]} children
   */
  (selector, attributes = {}, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    element.classList.add(...classes.filter(Boolean));
    for (const [name, value] of Object.entries(attributes))
      if (value !== false && value !== undefined) setAttribute(element, name, String(value));
    element.append(...nodes(children));
    return element;
  };

export const html = maker("http://www.w3.org/1999/xhtml");
export const svg = maker("http://www.w3.org/2000/svg");

/** @param {Node} old @param {Node} fresh */
function patch(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName &&
             old.getAttribute("data-key") === fresh.getAttribute("data-key")) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes)
      if (old.getAttribute(name) !== value) setAttribute(old, name, value);
    show(old, [...fresh.childNodes]);
  } else {
    old.parentNode?.replaceChild(fresh, old);
  }
}

/**
 * Makes these the parent's children. An element is reused only for one with the same data-key.
 * @param {Element} parent @param {(Child | Child[])[]} children
 */
export function show(parent, ...children) {
  const old = [...parent.childNodes], fresh = nodes(children);
  fresh.forEach((node, i) => (old[i] ? patch(old[i], node) : parent.append(node)));
  for (const node of old.slice(fresh.length)) node.remove();
}

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** What stands in for an empty list. @param {string} sentence */
export const nothing = (sentence) => html("p.nothing", {}, sentence);

/** A panel's heading. @param {string} title @param {Child[]} beside */
export const heading = (title, ...beside) => html("header", {}, html("h2", {}, title), beside);

/** Of a description list. @param {string} term @param {Child} description */
export const entry = (term, description) => html("div", {}, html("dt", {}, term), html("dd", {}, description));
