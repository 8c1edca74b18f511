// Labelled form controls.
import { h } from "./dom.js";
import { inline } from "./format.js";

export function field(name, control, hint) {
  const id = `field-${control.name}`;
  control.id = id;
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    ".field",
    h("label", { for: id }, name),
    control,
    hint && h("p.hint", { id: `${id}-hint` }, inline(hint)),
  );
}

export function input(name, value, attributes) {
  return h("input", { name, value, autocomplete: "off", ...attributes });
}

export function textarea(name, value, attributes) {
  return h("textarea", { name, rows: 3, ...attributes }, value);
}

/** `options` are pairs of a value and its label. */
export function select(name, options, chosen, attributes) {
  const option = ([value, text]) =>
    h("option", { value, key: value, selected: value === (chosen ?? "") }, text);
  return h("select", { name, ...attributes }, options.map(option));
}

export function checkbox(name, text, attributes) {
  return h("label.check", h("input", { type: "checkbox", name, ...attributes }), text);
}

export function valuesOf(form) {
  const controls = [...form.elements].filter(
    (control) => control.name && (control.type !== "radio" || control.checked),
  );
  const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
  return Object.fromEntries(controls.map((control) => [control.name, valueOf(control)]));
}

/** The names whose values differ. */
export function differing(before, after) {
  return Object.keys(after).filter((name) => before[name] !== after[name]);
}

/** Puts an error under the control that it is about, calling each control by its label. False if there is none. */
export function showBesideField(form, { argument, message }) {
  const control = argument && form.elements.namedItem(argument.match(/^\w*/)[0]);
  const holder = control?.closest?.(".field");
  if (!holder) return false;
  const labelOf = (name) => form.elements.namedItem(name)?.labels?.[0]?.firstChild.textContent;
  // A sentence about an argument starts with its name.
  const worded = message.replace(/(?<=^|\. )(\w+)(\[\d+\])?/g, (words, name) => labelOf(name) ?? words);
  control.after(h("p.field-error", { role: "alert", id: "field-error" }, inline(worded)));
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-errormessage", "field-error");
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  holder.scrollIntoView({ block: "nearest" });
  return true;
}

export function clearFieldError(form) {
  form.querySelector(".field-error")?.remove();
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}
