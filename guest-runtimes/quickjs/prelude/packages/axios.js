// Has axios use `fetch`, and still give what it gives on Node.

import { Buffer } from "../node/buffer.js";
import { stream } from "../node/stream.js";
import { unsupported } from "../runtime/absent.js";

/** The build for Node would choose `node:http`. */
export const AXIOS_ON_FETCH = "axios/dist/browser/axios.cjs";
/** The `fetch` adapter would ignore them. */
const NODE_OPTIONS = ["proxy", "httpAgent", "httpsAgent", "socketPath", "beforeRedirect"];

/** @param {any} axios */
export function adaptAxios(axios) {
  axios.defaults.adapter = async (/** @type {any} */ config) => {
    const ignored = NODE_OPTIONS.find((name) => config[name]);
    if (ignored)
      unsupported(`The option \`${ignored}\``, "the host makes the connections, so leave it out")();
    try {
      return withNodeData(await axios.getAdapter("fetch", config)(config));
    } catch (/** @type {any} */ error) {
      if (error?.response) withNodeData(error.response);
      // "Network Error" would hide the reason, and what to do about it.
      if (error?.code === "ERR_NETWORK" && error.cause) {
        error.message = error.cause.message;
        error.code = error.cause.cause?.code ?? error.code;
      }
      if (error?.code === "ETIMEDOUT" && !config.transitional?.clarifyTimeoutError)
        error.code = "ECONNABORTED";
      throw error;
    }
  };
}

/** @param {any} response */
function withNodeData(response) {
  const { data, config } = response;
  if (data instanceof ArrayBuffer) response.data = Buffer.from(data);
  else if (config.responseType === "stream") response.data = stream.Readable.fromWeb(data ?? []);
  return response;
}
