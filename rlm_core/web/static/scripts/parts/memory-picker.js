// Finds another memory of the same project by its words, or by a pasted id or address.
import { ApiError, call } from "../api.js";
import { h, patch } from "../dom.js";
import { field, input } from "../fields.js";
import { inline, time } from "../format.js";
import { meta } from "../widgets.js";
import { typeMark } from "./memory-row.js";

const CHOICES = 5;
const TYPING_MS = 200;

export function memoryPicker(memory, name) {
  const choices = h(".choices", { role: "radiogroup", "aria-label": "Matches" });
  let typing, latest;

  async function show(words) {
    latest = words;
    const found = await matches(memory, words).catch((error) => error);
    if (words !== latest) return;
    if (found instanceof Error) return patch(choices, h("p.hint", found.message));
    patch(choices, found.length ? found.map(option) : h("p.hint", "No other memory matches."));
  }

  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => show(target.value.trim()), TYPING_MS);
  }

  show("");
  return [
    field(name, input("words", "", { oninput, placeholder: "Search, or paste its id or address" })),
    choices,
  ];
}

export function picked({ other }) {
  if (!other) throw new ApiError("invalid_input", "Choose one of the memories below.", "words");
  return { id: other };
}

async function matches(memory, words) {
  const [id] = words.match(/\b(mem|sum)_\w+/) ?? [];
  const among = { project_id: memory.project_id, visibility: memory.visibility, limit: CHOICES + 1 };
  const found = id
    ? [(await call("get_memory_detail", { id })).memory]
    : (await call("list_memories", { ...among, query: words || memory.title })).memories;
  return found.filter((other) => other.id !== memory.id).slice(0, CHOICES);
}

function option(other) {
  return h(
    "label.check",
    { key: other.id },
    h("input", { type: "radio", name: "other", value: other.id }),
    h(
      "div",
      h("strong", { dir: "auto" }, inline(other.title)),
      h("p.hint.clamped", { dir: "auto" }, other.summary),
      meta(typeMark(other), other.author, time(other.updated_at)),
    ),
  );
}
