// The page works without this file. It adds the Copy buttons, and a refresh that replaces the whole
// page at once. That would end a selection, so it pauses, visibly, while there is one.

const refreshEvery = 5000; // milliseconds

/**
 * Puts a newer body in the place of the page's. The focus and unfolded statements stay as they are.
 * @param {HTMLElement} newer
 */
function replaceBody(newer) {
  const controls = "a, button, input";
  const focused = document.activeElement;
  const around = focused.closest("[id]");
  const index = around ? [...around.querySelectorAll(controls)].indexOf(focused) : -1;
  const unfolded = [...document.querySelectorAll(".unfold:checked")].map((box) => box.closest("article").id);

  document.body.replaceChildren(...newer.childNodes);
  for (const id of unfolded) document.getElementById(id)?.querySelector(".unfold")?.setAttribute("checked", "");
  const same = around && document.getElementById(around.id);
  (index < 0 ? same : same?.querySelectorAll(controls)[index])?.focus({ preventScroll: true });
}

/**
 * Says why the figures are old. Only one of the two notices is shown, since they have the same place.
 * @param {"paused" | "outdated"} cause
 */
function showWhyOld(cause) {
  for (const id of ["paused", "outdated"]) document.getElementById(id).hidden = id !== cause;
}

/** @returns {Promise<void>} */
export async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(refreshEvery) });
    if (!response.ok) throw new Error(response.statusText);
    const newer = new DOMParser().parseFromString(await response.text(), "text/html").body;
    if (getSelection().isCollapsed) replaceBody(newer);
    else showWhyOld("paused");
  } catch {
    showWhyOld("outdated");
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
    if (copied) getSelection().removeAllRanges();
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
