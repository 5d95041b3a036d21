// Finds a device, a server or a site by its name, for the search box and for the links in tables.

const MOST_SUGGESTIONS = 20;

/** `goTo(subject)` shows what was found, and `now()` is the player's time. */
function setUpFinder(recording, goTo, now) {
  const { tracks, sites, servers } = recording;
  const devices = tracks.names.map((name, device) => ({ name, subject: () => ({ device }) }));
  const fixed = [
    ...Array.from({ length: servers.count }, (_, server) => ({
      name: `Server ${server}`,
      subject: () => ({ server }),
    })),
    ...sites.map(({ name }, site) => ({ name, subject: () => recording.subjectAt(site, now()) })),
  ];
  const everything = [...devices, ...fixed];
  const box = byId("find");
  const matches = () => {
    const typed = box.value.trim();
    const like = everything.filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase()));
    return like.sort(
      (one, other) => one.name.length - other.name.length || (other.name === typed) - (one.name === typed),
    );
  };
  const search = () => {
    if (!box.value.trim()) return;
    const [found] = matches();
    box.setCustomValidity(found ? "" : `This run has no device, server or site called “${box.value.trim()}”.`);
    if (!found) return void box.reportValidity();
    box.value = found.name;
    box.blur(); // so that the keys work the player
    goTo(found.subject());
  };
  box.oninput = ({ inputType }) => {
    box.setCustomValidity("");
    if (!inputType || inputType === "insertReplacementText") return search(); // a suggestion was picked
    byId("suggestions").replaceChildren(
      ...matches()
        .slice(0, MOST_SUGGESTIONS)
        .map(({ name }) => new Option(name)),
    );
  };
  box.onkeydown = ({ key }) => key === "Enter" && search();
  for (const link of document.querySelectorAll("[data-find]")) {
    link.onclick = (event) => {
      event.preventDefault();
      goTo(fixed.find(({ name }) => name === link.dataset.find).subject());
    };
  }
}
