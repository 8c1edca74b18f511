// The only code that makes elements. A string can become a text node or an inert attribute, and nothing else.

const EVENTS = ["onclick", "oninput", "onchange", "onsubmit", "onkeydown"];
const STOPS = "a[href], button, summary, [tabindex]";

/** h("a.button", { href }, "text", [more, children]). Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  element.append(...nodes(children));
  return element;
}

function set(element, name, value) {
  if (value == null || value === false) return;
  if (EVENTS.includes(name)) element[name] = value;
  else if (name === "href" && !/^(#|https:\/\/)/.test(value))
    throw new Error("Links stay in the page, or use HTTPS.");
  else if (name === "key") element.dataset.key = value;
  else element.setAttribute(name, value === true ? "" : value);
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Make `parent` show these children, keeping the nodes that it has, with their focus and typed values. */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  const trail = parent.contains(focused) ? placesOf(focused) : [];
  patchChildren(parent, nodes(children));
  // Moving a node blurs it.
  const target = focused?.isConnected ? focused : successor(trail);
  if (target !== document.activeElement) target?.focus({ preventScroll: true });
}

function placesOf(node) {
  const holder = node.parentElement;
  return holder ? [{ holder, index: [...holder.children].indexOf(node) }, ...placesOf(holder)] : [];
}

/** What has taken the place of a control that is gone, such as the next row, or else what is nearest. */
function successor(trail) {
  for (const { holder, index } of trail.filter(({ holder }) => holder.isConnected)) {
    if (holder.matches("main")) return holder;
    const next = holder.children[index] ?? holder.lastElementChild;
    const found = next?.matches(STOPS) ? next : (next?.querySelector(STOPS) ?? holder.querySelector(STOPS));
    if (found?.checkVisibility()) return found;
  }
}

function patchChildren(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? patchNode(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;
}

function patchNode(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (isReadersDoing(old, name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of EVENTS) old[name] = fresh[name];
  patchChildren(old, [...fresh.childNodes]);
  return old;
}

// A page's data doesn't say which <details> were opened, or which buttons are still at work.
function isReadersDoing(element, attribute) {
  return attribute === "open" || (attribute === "aria-busy" && element instanceof HTMLButtonElement);
}
