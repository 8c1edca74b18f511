// Whether search goes by meaning, or for now only by words.
import { number } from "../format.js";
import { notice } from "../widgets.js";

/** Nothing, when all is well or it has been turned off on purpose. */
export function meaningNotice(status) {
  if (!status || status.state === "off") return null;
  const { state, message, embedded, total } = status;
  if (state !== "ready")
    return notice(state === "failed" ? "warn" : "busy", `For now, search goes only by words. ${message}`);
  return (
    embedded < total &&
    notice(
      "busy",
      `Search by meaning covers ${number(embedded)} of ${number(total)} memories so far. The rest are found by their words.`,
    )
  );
}
