// Buttons that POST a change, after confirmation in a dialog.
//
// An action has: verb, title, path, body, text, fields (or loadFields), hasPreview, isDangerous and onSuccess.
import { invalidateQueries, postJson } from "./api.js";
import { formatNumber, html, pageConfig, Pager, useEffect, useRef, useState } from "./ui.js";

const PREVIEW_PAGE_SIZE = 200;
const TOAST_MS = 12000;

let openDialog;

export const Action = ({ action, primary, children }) =>
  html`<button type="button" class="btn btn-sm ${primary ? "btn-primary" : "btn-outline-secondary"}"
    disabled=${Boolean(pageConfig.writeRestriction)} title=${pageConfig.writeRestriction ?? undefined} onClick=${() => openDialog(action)}>
    ${children ?? action.verb}
  </button>`;

// Rendered outside the page component, so that polling updates do not reset form input.
export function Dialogs() {
  const [action, setAction] = useState(null);
  const [toast, setToast] = useState(null);
  openDialog = setAction;
  useEffect(() => {
    const timer = setTimeout(() => setToast(null), TOAST_MS);
    return () => clearTimeout(timer);
  }, [toast]);
  return html`${action && html`<${Dialog} action=${action} onClose=${() => setAction(null)} onDone=${(text) => setToast({ text })} />`}
    <div class="cf-toast" role="status">${toast?.text}</div>`;
}

// Returns the field's value as JSON text, or undefined to omit it. Parsing the user's numbers would round them.
function serializeField({ label, type, options }, input) {
  if (type === "checkbox") return String(input.checked);
  const text = type === "password" ? input.value : input.value.trim();
  if (type === "number") return text ? String(Number(text)) : "null";
  if (!text) return undefined;
  if (options) return JSON.stringify(options.find((option) => String(option) === input.value));
  if (type !== "json" && type !== "integer") return JSON.stringify(text);
  try {
    JSON.parse(text);
    return text;
  } catch {
    throw new Error(type === "json" ? `${label} is not valid JSON. Text goes in double quotes.` : `${label} must be an integer.`);
  }
}

const joinMembers = (members) => `{${members.map(([name, text]) => `${JSON.stringify(name)}:${text}`).join()}}`;
const getInputName = ({ group, name }) => (group ? `${group}.${name}` : name);

// The fields of a `group` form one nested object.
function buildRequestBody(body, fields, form) {
  const members = Object.entries(body).map(([name, value]) => [name, JSON.stringify(value ?? null)]);
  for (const [group, groupFields] of Map.groupBy(fields, (field) => field.group)) {
    const values = groupFields
      .map((field) => [field.name, serializeField(field, form.elements[getInputName(field)])])
      .filter(([, text]) => text !== undefined);
    if (!group) members.push(...values);
    else if (values.length) members.push([group, joinMembers(values)]);
  }
  return joinMembers(members);
}

function Dialog({ action, onClose, onDone }) {
  const [dialog, form, latestRequestId] = [useRef(), useRef(), useRef(0)];
  const [fields, setFields] = useState(action.loadFields ? null : (action.fields ?? []));
  const [{ error, preview, offset, progress, isBusy }, setState] = useState({});

  async function submitForm(isDryRun, previewOffset = 0) {
    const requestId = ++latestRequestId.current;
    setState({ isBusy: true, preview, offset });
    try {
      const body = { ...action.body, ...(isDryRun && { dry_run: true }), ...(previewOffset && { offset: previewOffset }) };
      const response = await postJson(action.path, buildRequestBody(body, fields, form.current), (latest) =>
        setState({ isBusy: true, progress: latest }),
      );
      if (isDryRun) return requestId === latestRequestId.current && setState({ preview: response, offset: previewOffset });
      invalidateQueries();
      onDone(response.summary);
      dialog.current?.close();
      action.onSuccess?.(response);
    } catch (requestError) {
      if (!dialog.current?.open) onDone(requestError.message);
      else if (requestId === latestRequestId.current) setState({ error: requestError.message });
    }
  }

  // A preview is valid only for the input that it was made from.
  function handleInput({ target }) {
    if (!action.hasPreview || progress) return;
    latestRequestId.current++;
    setState({});
    if (["checkbox", "select-one"].includes(target.type) && form.current.checkValidity()) submitForm(true);
  }

  useEffect(() => void action.loadFields?.().then(setFields, ({ message }) => (onDone(message), onClose())), []);
  useEffect(() => {
    if (!fields) return;
    dialog.current.showModal();
    if (action.hasPreview && form.current.checkValidity()) submitForm(true);
  }, [fields]);

  const needsPreview = action.hasPreview && !preview && !progress;
  return html`<dialog class="cf-dialog" ref=${dialog} onClose=${onClose} aria-labelledby="cf-dialog-title">
    <form ref=${form} onInput=${handleInput} onSubmit=${(event) => (event.preventDefault(), isBusy || submitForm(needsPreview))}>
      <h2 id="cf-dialog-title">${action.title}</h2>
      ${action.text && html`<p>${action.text}</p>`}
      ${fields?.map((field) => html`<${Field} ...${field} name=${getInputName(field)} />`)}
      <div aria-live="polite">
        ${preview && html`<${Preview} ...${preview} offset=${offset} onPage=${(target) => submitForm(true, target)} />`}
        ${progress && html`<progress value=${progress.done} max=${progress.total} />
          <p>${formatNumber(progress.done)} of ${formatNumber(progress.total)} runs. It continues if you close this dialog.</p>`}
      </div>
      ${error && html`<p class="cf-banner is-failed" role="alert">${error}</p>`}
      <footer class="cf-tools">
        <button type="button" class="btn btn-outline-secondary" onClick=${() => dialog.current.close()}>Close</button>
        <button class="btn btn-${action.isDangerous ? "danger" : "primary"}" aria-disabled=${Boolean(isBusy)}>
          ${needsPreview ? "Preview" : action.verb}
        </button>
      </footer>
    </form>
  </dialog>`;
}

function Preview({ summary, runs = [], counts = {}, count, offset, onPage }) {
  const items = [
    ...runs.map((run) => `${run.flow}/${run.key}`),
    ...Object.entries(counts).map(([flow, runCount]) => `${flow}: ${formatNumber(runCount)}`),
  ];
  return html`<div class="cf-preview">
    <strong>${summary}</strong>
    ${items.length > 0 && html`<ul tabindex="0">${items.map((item) => html`<li>${item}</li>`)}</ul>`}
    ${runs.length > 0 && html`<${Pager} offset=${offset} total=${count} pageSize=${PREVIEW_PAGE_SIZE} noun="runs" onChange=${onPage} />`}
  </div>`;
}

const INPUT_TYPES = { integer: "text", decimal: "text" };

function Field({ name, label, type = "text", value, options, suggestions, hint, group, placeholder, ...rest }) {
  if (type === "checkbox") {
    return html`<label class="cf-check"><input type="checkbox" class="form-check-input" name=${name} /> ${label}</label>`;
  }
  const input = options
    ? html`<select class="form-select" name=${name} ...${rest}>
        ${placeholder !== undefined && html`<option value="">${placeholder}</option>`}
        ${options.map((option) => html`<option value=${String(option)} defaultSelected=${String(option) === value}>${String(option)}</option>`)}
      </select>`
    : type === "json"
      ? html`<textarea class="form-control font-monospace" rows="2" name=${name} defaultValue=${value} placeholder=${placeholder} ...${rest} />`
      : html`<input class="form-control" type=${INPUT_TYPES[type] ?? type} name=${name} defaultValue=${value} placeholder=${placeholder}
          autocomplete="off" list=${suggestions && `cf-${name}`} ...${rest} />`;
  return html`<label><span>${label}${rest.required && html` <span class="cf-muted">required</span>`}</span>${input}${hint && html`<small>${hint}</small>`}</label>
    ${suggestions && html`<datalist id="cf-${name}">${suggestions.map((text) => html`<option value=${text} />`)}</datalist>`}`;
}
