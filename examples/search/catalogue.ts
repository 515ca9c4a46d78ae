const DATASETS = [
  { name: "parks", title: "Parks and gardens", notes: "Outline, area and opening hours", publisher: "Green Spaces" },
  { name: "trees", title: "Tree inventory", notes: "Each tree in streets and parks", publisher: "Green Spaces" },
  { name: "bus-stops", title: "Bus stops", notes: "Stops, shelters and the lines that call", publisher: "Transport" },
  { name: "cycle-lanes", title: "Cycle lanes", notes: "Lanes, tracks and shared paths", publisher: "Transport" },
  { name: "markets", title: "Marchés & food halls", notes: "Days and number of stalls", publisher: "Commerce" },
];

/** A made-up town's open data portal on loopback, which answers CKAN's `package_search`. Port 0 picks a free one. */
export function serveCatalogue(port: number): Deno.HttpServer<Deno.NetAddr> {
  return Deno.serve({ hostname: "127.0.0.1", port, onListen: () => {} }, (request) => {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/api/3/action/package_search") return new Response("Not found", { status: 404 });
    const words = (searchParams.get("q") ?? "").toLowerCase().split(/\s+/);
    const matches = DATASETS
      .filter(({ title, notes }) => words.every((word) => `${title} ${notes}`.toLowerCase().includes(word)))
      .map(({ publisher, ...dataset }) => ({ ...dataset, organization: { title: publisher } }));
    const results = matches.slice(0, Number(searchParams.get("rows") ?? 10));
    return Response.json({ success: true, result: { count: matches.length, results } });
  });
}

if (import.meta.main) console.log(`The catalogue is at http://127.0.0.1:${serveCatalogue(8750).addr.port}`);
