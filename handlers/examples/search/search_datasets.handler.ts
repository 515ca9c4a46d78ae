import { defineTool, ToubaHandlerError } from "@touba/sdk";

interface DatasetSearchRequest {
  query: string;
}

interface DatasetSearchResult {
  total: number;
  datasets: { title: string; publisher: string; url: string }[];
}

/** The part of a `package_search` result that is used here. */
interface Packages {
  count: number;
  results: { name: string; title?: string | null; organization?: { title?: string | null } | null }[];
}

const ROWS = 10;

await defineTool<DatasetSearchRequest, DatasetSearchResult>({
  toolRef: "tool:examples.search/SearchDatasets",
  inputSignature: [{ name: "request", type_ref: "type:examples.search/DatasetSearchRequest" }],
  outputType: "type:examples.search/DatasetSearchResult",
  requiredGrants: ["network"],
  run: async ({ request, context }) => {
    const portal = portalUrl();
    const { count, results } = await searchPackages(portal, request.query, context.signal);
    const datasets = results.map(({ name, title, organization }) => ({
      title: title || name,
      publisher: organization?.title || "unknown publisher",
      url: `${portal}/dataset/${encodeURIComponent(name)}`,
    }));
    return { total: count, datasets };
  },
});

function portalUrl(): string {
  const portal = Deno.env.get("CKAN_URL")?.trim().replace(/\/+$/, "") ?? "";
  if (/^https?:\/\//.test(portal)) return portal;
  throw new ToubaHandlerError("PortalNotSet", "set CKAN_URL to the address of a CKAN portal, with http:// or https://");
}

async function searchPackages(portal: string, q: string, signal: AbortSignal): Promise<Packages> {
  const url = `${portal}/api/3/action/package_search?${new URLSearchParams({ q, rows: String(ROWS) })}`;
  const response = await fetch(url, { signal }).catch((error) => {
    // Anything else, such as a denial by the sandbox, is for Touba to explain.
    throw error instanceof TypeError
      ? new ToubaHandlerError("PortalUnreachable", "nothing answers at CKAN_URL")
      : error;
  });
  const body = await response.json().catch(() => undefined);
  if (body?.success === true && Array.isArray(body.result?.results)) return body.result;
  throw new ToubaHandlerError("SearchFailed", `the portal answered HTTP ${response.status} with no search result`);
}
