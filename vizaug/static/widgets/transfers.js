// The widgets that move files (see server/transfers.py).

import { el } from "../dom.js";
import { Button } from "./inputs.js";
import { caption } from "./parts.js";

const KEEP_DOWNLOAD_MS = 60_000;

export function Download(first, connection) {
  return Button(first, connection, null, async ({ currentTarget }) => {
    currentTarget.focus(); // Safari does not, and a box that is being typed in reports only when it is left
    const answer = await connection.post("download", first.key);
    if (!answer) return;
    const download = decodeURIComponent(answer.headers.get("content-disposition").split("''")[1]);
    const href = URL.createObjectURL(answer.blob);
    el("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
  });
}

export function Uploader({ key, multiple, max_bytes: maxBytes }, connection) {
  const { icon, text, show } = caption();
  const input = el("input", { type: "file", multiple: multiple ? "" : null });
  const node = el("label", {}, icon, text, input);

  async function upload(files) {
    const body = new FormData();
    const tooLarge = files.filter(([, file]) => file.size > maxBytes).map(([name]) => name);
    for (const [name, file] of files) if (file.size <= maxBytes) body.append("files", file, name);
    node.ariaBusy = true;
    if (body.has("files")) await connection.post("upload", key, body);
    [node.ariaBusy, input.value] = [false, ""];
    const limit = `${(maxBytes / 1e6).toLocaleString("en")} MB`;
    if (tooLarge.length) connection.status.fail(`${tooLarge.slice(0, 3).join(", ")}: A file must be ${limit} or smaller.`);
  }

  input.onchange = () => upload([...input.files].map((file) => [file.name, file]));
  node.ondragover = (event) => event.preventDefault();
  node.ondrop = async (event) => {
    event.preventDefault();
    const dropped = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const lists = dropped.map((item) => (item.webkitGetAsEntry()?.isDirectory ? filesIn(item.webkitGetAsEntry()) : named(item.getAsFile())));
    upload((await Promise.all(lists)).flat().slice(0, multiple ? Infinity : 1));
  };
  return { node, update: (data) => show(input, { ...data, icon: "upload" }) };
}

function named(file, name = file.name) {
  return [[name, file]];
}

// A dropped folder's files keep their paths, which tell pictures from masks.
async function filesIn(entry) {
  if (entry.isFile) return named(await new Promise((...outcomes) => entry.file(...outcomes)), entry.fullPath.slice(1));
  const [reader, entries] = [entry.createReader(), []];
  for (let more; (more = await new Promise((...outcomes) => reader.readEntries(...outcomes))).length; ) entries.push(...more);
  return (await Promise.all(entries.map(filesIn))).flat();
}
