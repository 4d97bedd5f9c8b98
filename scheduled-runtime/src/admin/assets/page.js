// Keeps the view fresh, and the form's preview in step with what is typed.

async function part(id, options) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(8000), ...options });
  if (response.status === 401 && !options) location.reload();
  const found = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
  if (!found) throw new Error(`the answer has no ${id}`);
  return found;
}

// Replacing the view must not take away what someone is reading or about to click.
let isPressed = false;
addEventListener("pointerdown", () => (isPressed = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isPressed = false));

async function refresh() {
  const live = document.getElementById("live");
  const isInUse = () => isPressed || live.querySelector("details[open]") || !getSelection().isCollapsed;
  const stale = document.getElementById("stale");
  try {
    if (document.hidden || isInUse()) return;
    const fresh = await part("live");
    stale.hidden = true;
    if (isInUse() || fresh.isEqualNode(live)) return;
    // Keyboard focus comes back to the same control of the same job, wherever that now is.
    const identity = (control) => [control.closest("form")?.action, control.getAttribute("href"), control.dataset.role ?? control.value ?? control.tagName].join();
    const focused = live.contains(document.activeElement) && identity(document.activeElement);
    live.replaceWith(fresh);
    if (focused) [...fresh.querySelectorAll("a, button, summary, [tabindex]")].find((control) => identity(control) === focused)?.focus({ preventScroll: true });
  } catch {
    stale.hidden = false;
  } finally {
    setTimeout(refresh, 2000);
  }
}
if (document.getElementById("live")) setTimeout(refresh, 2000);

let latestInput = 0;
document.getElementById("editor")?.addEventListener("input", async ({ currentTarget: form }) => {
  const input = ++latestInput;
  await new Promise((resolve) => setTimeout(resolve, 200));
  if (input !== latestInput) return;
  const fresh = await part("preview", { method: "POST", body: new URLSearchParams(new FormData(form)) });
  if (input === latestInput) document.getElementById("preview").replaceChildren(...fresh.childNodes);
});
