// Runs before Browser, at every load. Browser forgets its parameters, so have it set them again,
// with the name and the graph that the curator chose.

(() => {
  const defaults = {{ defaults | tojson }};
  const own = `atag.${defaults.workspace}`;
  const read = (key) => JSON.parse(localStorage.getItem(key));
  const write = (key, value) => localStorage.setItem(key, JSON.stringify(value));
  const SETTER = /\b(who|graph)\s*(?:=>|:)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/g;

  // Browser's history has the newest command first. Earlier entries may be another workspace's.
  let newest = read("neo4j.history")?.[0];
  const remember = () => {
    const history = read("neo4j.history") ?? [];
    const fresh = history.slice(0, history.includes(newest) ? history.indexOf(newest) : undefined);
    newest = history[0];
    const chosen = read(own) ?? {};
    for (const command of fresh.reverse().flatMap((script) => script.match(/(?<=^|;)\s*:params?\s[^;\n]*/gm) ?? [])) {
      for (const [, name, literal] of command.matchAll(SETTER)) chosen[name] = literal;
    }
    if (fresh.length) write(own, chosen);
  };
  setInterval(remember, 500);
  addEventListener("pagehide", remember);

  const literals = Object.entries(defaults).map(
    ([name, value]) => `${name}: ${read(own)?.[name] ?? JSON.stringify(value)}`,
  );
  const initCmd = `:params {${literals.join(", ").replaceAll(";", "\\u003b")}}`;
  write("neo4j.settings", { ...read("neo4j.settings"), initCmd, playImplicitInitCommands: true });
})();
