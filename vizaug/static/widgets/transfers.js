// The widgets that move files (see server/transfers.py).

import { el } from "../dom.js";
import { Button } from "./inputs.js";
import { caption } from "./parts.js";

const KEEP_DOWNLOAD_MS = 60_000;

export function Download(first, connection) {
  return Button(first, connection, null, async ({ currentTarget }) => {
    currentTarget.focus(); // Safari does not, and a box that is being typed in reports only when it is left
    const answer = await connection.post("download", first.key, null, first.after_tasks);
    if (!answer) return;
    const download = decodeURIComponent(answer.headers.get("content-disposition").split("''")[1]);
    const href = URL.createObjectURL(answer.blob);
    el("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
  });
}

export function Uploader({ key, multiple, limits: [fileLimit, totalLimit] }, connection) {
  const { icon, text, show } = caption();
  const input = el("input", { type: "file", multiple: multiple ? "" : null });
  const node = el("label", {}, icon, text, input);

  async function upload(files) {
    const tooLarge = files.filter(([, { size }]) => size > fileLimit[0]);
    const fitting = files.filter(([, { size }]) => size <= fileLimit[0]);
    const fitTogether = fitting.reduce((sum, [, { size }]) => sum + size, 0) <= totalLimit[0];
    const body = new FormData();
    for (const [name, file] of fitting) body.append("files", file, name);
    node.ariaBusy = true;
    if (fitting.length && fitTogether) await connection.post("upload", key, body);
    [node.ariaBusy, input.value] = [false, ""];
    if (!fitTogether) connection.status.fail(refusal(fitting, "Together, files", totalLimit));
    else if (tooLarge.length) connection.status.fail(refusal(tooLarge, "A file", fileLimit));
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

function refusal(files, what, [bytes, variable]) {
  const names = files.slice(0, 3).map(([name]) => name).join(", ") + (files.length > 3 ? ` and ${files.length - 3} more` : "");
  return `${names}: Too large. ${what} may have ${(bytes / 1e6).toLocaleString("en")} MB, unless ${variable} raises the limit.`;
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
