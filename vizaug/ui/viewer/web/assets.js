// Reads a frame (see frames.py), and keeps its assets for the frames that follow.

const ARRAY_TYPES = {
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  uint64: BigUint64Array,
  int64: BigInt64Array,
  float32: Float32Array,
  float64: Float64Array,
};

// By viewer. They outlive the component, so a viewer that is mounted again still has its pictures.
const stores = new Map();

// `decoding` promises the header with every panel's assets decoded; it is null if one of them is not held.
export function readFrame(bytes) {
  let offset = 4 + new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(4, offset)));
  const known = stores.get(header.viewer) ?? new Map();
  for (const facts of header.assets) {
    const blobs = {};
    for (const [name, length] of Object.entries(facts.blobs)) {
      blobs[name] = bytes.subarray(offset, (offset += length));
    }
    if (!known.has(facts.token)) known.set(facts.token, decodeAsset(facts, blobs));
  }
  const tokens = header.panels.flatMap((panel) => Object.values(panel.assets ?? {}));
  const held = new Map(tokens.filter((token) => known.has(token)).map((token) => [token, known.get(token)]));
  stores.set(header.viewer, held);
  return { header, decoding: tokens.every((token) => held.has(token)) ? attachAssets(header, held) : null };
}

async function attachAssets(header, held) {
  for (const [index, panel] of header.panels.entries()) {
    panel.index = index;
    for (const [role, token] of Object.entries(panel.assets ?? {})) panel[role] = await held.get(token);
  }
  return header;
}

async function decodeAsset(facts, { image, runs, shortRuns, values, plainValues, ids }) {
  const asset = { ...facts };
  if (image) asset.image = await decodeImage(image, facts);
  if (shortRuns) asset.places = expandRuns(new Uint16Array(shortRuns.slice().buffer), facts);
  if (runs) asset.places = expandRuns(new Uint32Array(await inflate(runs)), facts);
  if (plainValues) asset.values = new ARRAY_TYPES[facts.dtype](plainValues.slice().buffer);
  if (values) asset.values = new ARRAY_TYPES[facts.dtype](await inflate(values));
  if (ids) asset.ids = new Float64Array(await inflate(ids));
  return asset;
}

// A Blob travels through the browser's own process and back, which takes longer than decoding a JPEG.
async function decodeImage(bytes, { lossless = true }) {
  if (lossless || !globalThis.ImageDecoder) return createImageBitmap(new Blob([bytes]));
  const decoder = new ImageDecoder({ data: bytes, type: "image/jpeg" });
  const { image } = await decoder.decode();
  return createImageBitmap(image).finally(() => [image, decoder].forEach((each) => each.close()));
}

function inflate(bytes) {
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

function expandRuns(runs, { width, height, classes = [] }) {
  const places = new (classes.length > 256 ? Uint32Array : Uint8Array)(width * height);
  const count = runs.length / 2;
  for (let run = 0, at = 0; run < count; run++) places.fill(runs[run], at, (at += runs[count + run]));
  return places;
}
