/** The page's data, with each array that page.py packed as a typed array. */
async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (!("$packed" in value)) {
    for (const [key, each] of Object.entries(value)) if (typeof each === "object") value[key] = await unpack(each);
    return value;
  }
  const text = atob(value.$packed);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / 4;
  const words = new Int32Array(count);
  for (let i = 0, word = 0; i < count; i++) {
    const change = planes[i] | (planes[count + i] << 8) | (planes[2 * count + i] << 16) | (planes[3 * count + i] << 24);
    words[i] = word = (word + change) | 0;
  }
  return value.type === "float" ? new Float32Array(words.buffer) : words;
}
