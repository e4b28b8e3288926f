// The actions that dialogs.js performs.
import { buildFlowPath, fetchJson } from "./api.js";
import { buildRunUrl } from "./ui.js";

const buildRunAction = (verb, name, flow, key, overrides = {}) => ({
  verb,
  title: `${verb} ${flow}/${key}`,
  path: buildFlowPath(flow, `/${name}`),
  ...overrides,
  body: { key, ...overrides.body },
});

const CASCADE_FIELDS = {
  rerun: [{ name: "cascade", type: "checkbox", label: "Cascade: also rerun the dependent runs, in order" }],
  accept: [{ name: "cascade", type: "checkbox", label: "Cascade: also accept the dependent runs that have no other stale input" }],
};

const UPGRADE_FIELD = { name: "upgrade", type: "checkbox", label: "Upgrade: use the deployed graph" };

export const buildUpgradeAction = (flow, key) =>
  buildRunAction("Upgrade", "upgrade", flow, key, {
    text: "The run moves to the deployed graph. A node keeps its result if its inputs are unchanged.",
    hasPreview: true,
  });

export const buildRetryAction = (flow, key) =>
  buildRunAction("Retry", "retry", flow, key, {
    text: "Failed and cancelled nodes run again. Succeeded nodes keep their results.",
    fields: [UPGRADE_FIELD],
    hasPreview: true,
  });

export const buildAcceptAction = (flow, key) =>
  buildRunAction("Accept", "accept", flow, key, {
    text: "Its results are kept as they are, and it is no longer stale.",
    fields: CASCADE_FIELDS.accept,
  });

export const buildCancelAction = (flow, key) =>
  buildRunAction("Cancel run", "cancel", flow, key, { text: "Retry resumes it.", isDangerous: true, hasPreview: true });

export const buildNotifyAction = (flow, key, awaitedNames = []) =>
  buildRunAction("Notify", "notify", flow, key, {
    fields: [
      { name: "name", label: "Notification", value: awaitedNames[0], suggestions: awaitedNames, required: true },
      { name: "payload", label: "Payload", type: "json", placeholder: "JSON, optional" },
    ],
  });

export const buildRerunAction = (flow, key, node) =>
  buildRunAction("Rerun", "rerun", flow, key, {
    body: { node },
    text: node ? `The node ${node} and its downstream nodes run again.` : "Every node runs again.",
    fields: [...CASCADE_FIELDS.rerun, UPGRADE_FIELD],
    hasPreview: true,
  });

export const buildMarkAction = (flow, key, node) =>
  buildRunAction("Mark", "mark", flow, key, {
    body: { node },
    text: `The node ${node} is set to this state, and its downstream nodes continue.`,
    fields: [
      { name: "state", label: "State", options: ["succeeded", "skipped", "failed"] },
      { name: "result", label: "Result", type: "json", placeholder: "JSON, optional" },
    ],
    hasPreview: true,
  });

// `text` is a key or a partition filter, such as "20270102/fund=A".
const parsePartition = (text = "") =>
  Object.fromEntries(
    text
      .split("/")
      .filter((part) => part.includes("="))
      .map((part) => part.split("=").map((each) => each.replace(/%(25|2F|3D)/g, decodeURIComponent))),
  );

function buildModelFields({ partitions, params }, partitionText, isPartitionRequired) {
  const partition = parsePartition(partitionText);
  const partitionFields = partitions.map(({ name, values }) => ({
    group: "partition",
    name,
    label: name,
    value: partition[name],
    options: values ?? undefined,
    required: isPartitionRequired,
    placeholder: isPartitionRequired ? "" : "All",
  }));
  const paramFields = params?.map(({ name, type, choices, required, default: defaultValue, description }) => ({
    group: "params",
    name,
    label: name,
    type,
    required,
    options: type === "boolean" ? [true, false] : choices,
    placeholder: defaultValue === null ? (type === "json" ? "JSON" : "") : `Default: ${JSON.stringify(defaultValue)}`,
    hint: description,
  }));
  return [
    ...partitionFields,
    ...(paramFields ?? [{ name: "params", label: "Params", type: "json", placeholder: "A JSON object, optional" }]),
  ];
}

// `key` may be a whole key, or only a partition.
export const buildStartAction = (flow, key = "") => ({
  verb: "Start",
  title: `Start a run of ${flow}`,
  path: buildFlowPath(flow, "/start"),
  async loadFields() {
    const form = await fetchJson(buildFlowPath(flow, "/form"));
    const period = key.split("/").find((part) => !part.includes("="));
    const keyField = form.has_periods
      ? { name: "at", label: "Period", value: period, placeholder: "A key or a time, optional" }
      : { name: "key", label: "Key", value: key, placeholder: "Generated if empty" };
    return [keyField, ...buildModelFields(form, form.has_periods ? key : "", true)];
  },
  onSuccess: (run) => run.is_new && location.assign(buildRunUrl(run.flow, run.key)),
});

export const buildBackfillAction = (flow, first, last, partition) => ({
  verb: "Backfill",
  title: `Backfill ${flow}`,
  path: buildFlowPath(flow, "/backfill"),
  text: "Creates the runs that are missing in a range. They have lower priority than other runs.",
  loadFields: async () => [
    { name: "first", label: "First", value: first, required: true, placeholder: "A key, a date or a time" },
    { name: "last", label: "Last", value: last, required: true, placeholder: "Included" },
    ...buildModelFields(await fetchJson(buildFlowPath(flow, "/form")), partition, false),
    { name: "upstream", type: "checkbox", label: "Also create the missing runs that they need" },
  ],
  hasPreview: true,
});

export const buildCancelBackfillAction = (id) => ({
  verb: "Cancel backfill",
  title: `Cancel the backfill ${id}`,
  path: "/-/cancel-backfill",
  body: { id },
  isDangerous: true,
  hasPreview: true,
});

const BULK_VERBS = { retry: "Retry", rerun: "Rerun", cancel: "Cancel", accept: "Accept" };

// `runs` restricts the filters to a list of [flow, key].
export const buildBulkAction = (name, subject, filters, runs, onSuccess) => ({
  verb: BULK_VERBS[name],
  title: `${BULK_VERBS[name]} ${subject}`,
  path: "/-/bulk",
  body: { action: name, filters, runs },
  fields: CASCADE_FIELDS[name],
  isDangerous: name === "cancel" || name === "rerun",
  hasPreview: true,
  onSuccess,
});

export const buildPauseAction = (flow, isPaused) => ({
  verb: isPaused ? "Resume" : "Pause",
  title: `${isPaused ? "Resume" : "Pause"} ${flow || "all flows"}`,
  text: isPaused ? "Nodes start again." : "Runs are still created and running nodes finish, but no node starts.",
  path: buildFlowPath(flow || "-", isPaused ? "/resume" : "/pause"),
});

export const buildLimitAction = (name, size) => ({
  verb: "Set limit",
  title: `Set the limit ${name}`,
  path: "/-/limit",
  body: { name },
  fields: [{ name: "size", label: "Maximum concurrency", type: "number", value: size, min: 0, required: true }],
});

// Returns the actions that resolve a cause from why().
export const buildRemedyActions = ({ kind, flow, key, node, subject }) =>
  ({
    notification: () => [buildNotifyAction(flow, key, [subject])],
    poll: () => [buildNotifyAction(flow, key, ["poll"])],
    failed: () => [buildRetryAction(flow, key)],
    cancelled: () => [buildRetryAction(flow, key)],
    stale: () => [buildRerunAction(flow, key), buildAcceptAction(flow, key)],
    operator: () => [buildRerunAction(flow, key, node), buildMarkAction(flow, key, node)],
    missing: () => [buildStartAction(flow, key ?? "")],
    pause: () => [buildPauseAction(subject, true)],
    limit: () => [buildLimitAction(subject)],
  })[kind]?.() ?? [];
