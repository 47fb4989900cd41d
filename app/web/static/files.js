// Gathering files from drops, dropped folders and the file picker.

import { count, fill, h } from "./dom.js";

const MOST_FILES = 100; // as many as one request takes

/** Calls `take` with the promise of the files in each drop on `target`. */
export function onDrop(target, signal, take) {
  target.addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    // The items can be read only while the event lasts.
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    take(filesIn(items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? entry : item.getAsFile();
    })));
  }, { signal });
}

async function filesIn(entries, found = []) {
  for (const entry of entries) {
    if (found.length > MOST_FILES) break;
    if (entry instanceof File) found.push(entry);
    else if (entry.isFile) found.push(await new Promise(entry.file.bind(entry)));
    else {
      const reader = entry.createReader();
      for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length;) {
        await filesIn(batch.filter(({ name }) => !name.startsWith(".")), found);
      }
    }
  }
  return found;
}

/** A drop zone with the list of what it has gathered. Each drop or choice adds to that. */
export function fileTray(onchange) {
  const input = h("input", { type: "file", multiple: true, onchange: () => add([...input.files]) });
  const mark = (over) => () => zone.classList.toggle("over", over);
  const zone = h("label.drop", { ondragenter: mark(true), ondragleave: mark(false), ondrop: mark(false) },
    h("strong", "Drop photos, a folder, a scan or a short video"),
    h("span.muted", "or click to choose. Three to five photos of one person work well."), input);
  const [list, problem] = [h("ul.chosen", { "aria-label": "Chosen files" }), h("p.bad", { role: "alert", hidden: true })];
  const tray = { element: h(".stack.tight", zone, list, problem), files: [], add, set };
  const same = (a, b) => ["name", "size", "lastModified"].every((key) => a[key] === b[key]);

  function set(files) {
    tray.files = files;
    const remove = (file) => h("button.quiet", {
      type: "button", "aria-label": `Remove ${file.name}`, onclick: () => set(tray.files.filter((other) => other !== file)),
    }, "✕");
    fill(list, files.map((file) => h("li", h("span", file.name), remove(file))));
    onchange();
  }

  async function add(coming) {
    input.value = "";
    try {
      const files = await coming;
      if (!files.length) throw new Error("that folder has no files");
      const all = [...tray.files, ...files.filter((file) => !tray.files.some((other) => same(file, other)))];
      if (all.length > MOST_FILES) throw new Error(`at most ${count(MOST_FILES, "file")} go in at once`);
      set(all);
      problem.hidden = true;
    } catch (error) {
      problem.textContent = `Nothing was added: ${error.message}`;
      problem.hidden = false;
    }
  }

  return tray;
}
