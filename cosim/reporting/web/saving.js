// Saves a picture, which is the text of an SVG file, as that or as a PNG.

const PICTURE_FONT = "Helvetica, Arial, sans-serif";
const PNG_SCALE = 3;

/** Makes the save buttons in `element` work. `picture()` draws what they save, and `name()` names the file. */
function offerToSave(element, name, picture) {
  for (const button of element.querySelectorAll("[data-save]")) {
    button.onclick = async () => {
      const format = button.dataset.save;
      const svg = new Blob([await picture()], { type: "image/svg+xml" });
      const href = URL.createObjectURL(format === "png" ? await rasterised(svg) : svg);
      const words = name().match(/[\p{L}\p{N}]+/gu) ?? ["picture"];
      Object.assign(document.createElement("a"), {
        href,
        download: `${words.join("-").toLowerCase()}.${format}`,
      }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
  }
}

async function rasterised(svg) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
