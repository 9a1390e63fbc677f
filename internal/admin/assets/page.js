// The page works without this file. It adds the Copy buttons, and a refresh that changes the
// page in place, so that the selection, the focus and unfolded statements stay as they are.

const refreshEvery = 5000; // milliseconds

/**
 * Reports whether the node holds the focus or some of the selection. Moving it would lose those.
 * @param {Node} node
 * @returns {boolean}
 */
function inUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(node, true));
}

/**
 * Makes a node of the page like its counterpart in a newer page.
 * @param {Node} node
 * @param {Node} newer
 */
function update(node, newer) {
  if (node instanceof Element && newer instanceof Element) {
    for (const name of node.getAttributeNames()) {
      if (!newer.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of newer.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    updateChildren(node, newer);
  } else if (node.nodeValue !== newer.nodeValue && !inUse(node)) {
    node.nodeValue = newer.nodeValue;
  }
}

/**
 * Pairs children by their id, or else by their kind and order. Those in use stay where they are,
 * and the others move around them.
 * @param {Element} parent
 * @param {Element} newer
 */
function updateChildren(parent, newer) {
  /** @type {(node: Node) => string} */
  const key = (node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;
  const unpaired = new Set(parent.childNodes);
  const wanted = [...newer.childNodes].map((child) => {
    const partner = [...unpaired].find((node) => key(node) === key(child));
    if (!partner) return child;
    unpaired.delete(partner);
    update(partner, child);
    return partner;
  });
  for (const node of unpaired) {
    if (!inUse(node)) node.remove();
  }
  /** @type {Node | null} */
  let next = null;
  for (const node of wanted.reverse()) {
    if (node.parentNode !== parent || (node.nextSibling !== next && !inUse(node))) parent.insertBefore(node, next);
    next = node;
  }
}

/** @returns {Promise<void>} */
export async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(refreshEvery) });
    if (!response.ok) throw new Error(response.statusText);
    update(document.body, new DOMParser().parseFromString(await response.text(), "text/html").body);
  } catch {
    document.getElementById("outdated").hidden = false;
  }
}

/**
 * Copies the statement that a button belongs to.
 * @param {Element} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const sql = button.closest("article").querySelector(".sql");
  let copied = true;
  try {
    await navigator.clipboard.writeText(sql.textContent);
  } catch {
    // Over plain HTTP, only localhost has that clipboard.
    getSelection().selectAllChildren(sql);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.documentElement.classList.add("scripted");
document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.matches(".copy")) copy(target);
});
if ("live" in document.body.dataset) {
  setInterval(() => document.hidden || refresh(), refreshEvery);
}
