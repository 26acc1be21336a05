export const byId = (id) => document.getElementById(id);

/** Strings become text nodes, never markup. Children that are null or false are left out. */
export function element(tagAndClasses, properties = {}, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return made;
}

/** Shows a picture or a video, or nothing, and lets go of the one before. */
export function showBlob(target, blob) {
  if (target.src) URL.revokeObjectURL(target.src);
  if (blob) target.src = URL.createObjectURL(blob);
  else target.removeAttribute("src");
  target.hidden = !blob;
}

export const asDataUrl = (blob) => new Promise((done, fail) => {
  const reader = Object.assign(new FileReader(), { onload: () => done(reader.result), onerror: () => fail(reader.error) });
  reader.readAsDataURL(blob);
});

/** Only when it differs, so that a screen reader speaks each change once. */
export function setText(target, words) {
  if (target.textContent !== words) target.textContent = words;
}

/** A long question wraps in its field, and Enter still sends it. */
export function submitOnEnter(field) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) field.form.requestSubmit();
  });
}
