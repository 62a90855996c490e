// Browser keeps its connection, favourites, style and settings in local storage.
// Add ours to whatever the curator has there, then hand over to it.

const update = (key, change) => {
  const stored = JSON.parse(localStorage.getItem(`neo4j.${key}`));
  localStorage.setItem(`neo4j.${key}`, JSON.stringify(change(stored)));
};
const theirs = (items) => (items ?? []).filter((item) => !item.id?.startsWith("atag:"));
const getJson = async (url) => (await fetch(url, { headers: { Accept: "application/json" } })).json();

const [furniture, server] = await Promise.all([getJson("furniture.json"), getJson("/")]);

update("folders", (folders) => [...furniture.folders, ...theirs(folders)]);
update("documents", (favourites) => [...furniture.favourites, ...theirs(favourites)]);
update("grass", (style) => (style?.["node.SideAttribute"] ? style : { ...style, ...furniture.style }));
update("settings", (settings) => ({
  autoComplete: false, // draw only the relationships that a query returns
  showWheelZoomInfo: false,
  ...settings,
  allowCrashReports: false,
  allowUserStats: false,
}));
update("udc", (usage) => ({ ...usage, consentBannerShownCount: 5 }));

const id = "$$discovery";
const password = location.hash.slice(1);
const connection = { id, name: id, type: "bolt", host: server.bolt_direct, username: "neo4j", password };
update("connections", () => ({
  allConnectionIds: [id],
  connectionsById: { [id]: { ...connection, authEnabled: true, authenticationMethod: "NATIVE" } },
}));

location.replace("../");
