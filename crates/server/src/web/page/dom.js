// Builds elements, and changes the page in place. Strings only ever become text.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {(Child | Child[])[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

const SVG_TAGS = new Set(["svg", "g", "rect", "line", "text", "title"]);

/**
 * @param {string} tag A name with any classes, as in `td.number.faint`.
 * @param {Attributes} attributes
 * @param {Children} children
 * @returns {Element}
 */
export function element(tag, attributes, ...children) {
  const [name = "", ...classes] = tag.split(".");
  const made = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  made.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false) made.setAttribute(key, String(value));
  }
  return fill(made, children.flat());
}

/**
 * An element with no attributes but its classes.
 * @param {string} tag
 * @param {Children} children
 */
export function plain(tag, ...children) {
  return element(tag, {}, ...children);
}

/** @param {string} id */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Gives a part of the page these children. What is the same is left alone, and so keeps its selection and focus.
 * @param {string} id
 * @param {Children} children
 */
export function show(id, ...children) {
  patchChildren(part(id), fill(document.createElement("div"), children.flat()));
}

/**
 * Calls `act` with the value of this attribute, when an element that has it is clicked.
 * @param {string} attribute
 * @param {(value: string, clicked: Element) => void} act
 */
export function onClick(attribute, act) {
  document.addEventListener("click", ({ target }) => {
    const clicked = target instanceof Element && target.closest(`[${attribute}]`);
    if (clicked) act(clicked.getAttribute(attribute) ?? "", clicked);
  });
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function fill(parent, children) {
  for (const child of children) if (child) parent.append(child);
  return parent;
}

/**
 * Children are paired by their `data-key`, or else in order.
 * @param {Element} old
 * @param {Element} fresh
 */
function patchChildren(old, fresh) {
  const keyed = new Map([...old.children].map((child) => [keyOf(child), child]));
  const unkeyed = [...old.childNodes].filter((child) => keyOf(child) === null).reverse();
  const wanted = [...fresh.childNodes].map((child) => {
    const key = keyOf(child);
    const twin = key === null ? unkeyed.pop() : keyed.get(key);
    return twin?.nodeName === child.nodeName ? patch(twin, child) : child;
  });
  const kept = new Set(wanted);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patchChildren(old, fresh);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}
