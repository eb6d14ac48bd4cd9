// Reads frames (see views/viewer/frames.py), and keeps their assets for the frames that follow.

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

export class Assets {
  #held = new Map();

  /** Gives the frame's header at once. `decoded` promises all the assets that it may use, by token. */
  read(buffer) {
    const bytes = new Uint8Array(buffer);
    let offset = 4 + new DataView(buffer).getUint32(0, true);
    const frame = JSON.parse(new TextDecoder().decode(bytes.subarray(4, offset)));
    for (const token of frame.dropped) this.#held.delete(token);
    for (const facts of frame.assets) {
      const blobs = {};
      for (const [name, length] of Object.entries(facts.blobs)) blobs[name] = bytes.subarray(offset, (offset += length));
      // One that fails, as for lack of memory, must not hold up every later frame.
      this.#held.set(facts.token, decodeAsset(facts, blobs).catch((error) => (reportError(error), {})));
    }
    const decoded = Promise.all(this.#held.values()).then((all) => new Map(all.map((asset) => [asset.token, asset])));
    return { frame, decoded };
  }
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
