// Correcting, moving and removing an entry of the file map.
import { ApiError, call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { differing, field, input, textarea } from "../fields.js";
import { changed } from "../screen.js";
import { facts } from "../widgets.js";

const asValues = (file) => ({ ...file, new_path: file.path, keywords: file.keywords.join(", ") });

export async function editFile(project, file) {
  const saved = asValues(file);
  // The map can replace a field, but not empty it.
  const control = (make, name) => make(name, saved[name], { required: Boolean(saved[name]) });
  const body = [
    field("Path", control(input, "new_path"), "Changing it moves the entry. The disk isn't touched."),
    field(
      "Description",
      control(textarea, "description"),
      "One paragraph. No scan overwrites what you write here.",
    ),
    field("Keywords", control(input, "keywords"), "Separated by commas."),
    h(
      ".form-grid",
      field("Type", control(input, "component_type")),
      field("Area", control(input, "feature_area")),
    ),
  ];
  // The path whose entry the member has been shown, and so may merge with.
  let warnedOf;

  async function submit(typed) {
    const names = differing(saved, typed);
    const emptied = names.find((name) => !/[^\s,]/.test(typed[name]) && saved[name]);
    if (emptied) throw new ApiError("invalid_input", "This can be replaced, but not emptied.", emptied);
    const changes = Object.fromEntries(names.map((name) => [name, typed[name]]));
    if (changes.keywords) changes.keywords = typed.keywords.match(/[^,\s][^,]*/g);
    const merge = typed.new_path === warnedOf;
    const reply = await call("edit_file", { project_id: project, path: file.path, merge, ...changes }).catch(
      (error) => {
        // Whatever else can be wrong names its own field.
        throw error.code === "invalid_input" && !error.argument
          ? Object.assign(error, { argument: "new_path" })
          : error;
      },
    );
    if (!reply.in_the_way) return report(saved, typed, reply, merge);
    warnedOf = typed.new_path;
    throw mergeWarning(reply.in_the_way);
  }

  const message = await openDialog({ title: "Edit file entry", body, verb: "Save", submit, wide: true });
  if (message) await changed(message);
}

function mergeWarning({ path, description, keywords }) {
  const error = new ApiError(
    "conflict",
    `The map already has ${path}, so nothing was saved. Save again to merge the two entries: both histories ` +
      "are kept, but only one description. That can't be undone.",
  );
  error.details = facts({ "Its description": description, "Its keywords": keywords.join(", ") });
  return error;
}

function report(saved, typed, { file, redacted }, merged) {
  const stored = asValues(file);
  if (!Object.keys(typed).some((name) => stored[name] !== saved[name])) return "Nothing was changed.";
  return [
    merged ? `Merged into ${file.path}.` : file.path === saved.path ? "Saved." : `Moved to ${file.path}.`,
    /\S\s*\n\s*\S/.test(typed.description) && "The description's lines were joined into one paragraph.",
    redacted && `Secrets were taken out: ${redacted.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export async function removeFile(project, { path }) {
  const body = [
    h("blockquote.path", path),
    h("p", "The file itself isn't touched. If it still exists, the next scan adds it again."),
  ];
  async function submit() {
    const operations = [{ action: "delete", file_path: path }];
    const { results } = await call("rlm_manage_sitemap", { project_name: project, operations });
    if (!results[0].success) throw new Error("It has already left the map.");
  }
  const title = "Remove this file from the map?";
  if (await openDialog({ title, body, verb: "Remove", submit, danger: true }))
    await changed("Removed from the map.", () => call("restore_file", { project_id: project, path }));
}
