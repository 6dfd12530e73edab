// DSH's variables carry its light and dark themes.

export const STYLE = `
.agy { color: var(--dsw-alias-label-primary); font-size: 13px; line-height: 20px; min-width: 0;
  overflow-wrap: anywhere; text-align: start; }
.agy, .agy * { box-sizing: border-box; }
.agy :is(p, h2, h3, dl, dd, ul, pre) { margin: 0; }
.agy h2 { font-size: 16px; line-height: 24px; font-weight: 500; }
.agy h3, .agy strong { font-size: 14px; font-weight: 500; }
.agy a:not(.agy-button) { color: var(--dsw-alias-link); }
.agy :is(code, pre) { font-family: ui-monospace, Menlo, Consolas, monospace; font-size: 12px; }
.agy pre { max-height: 280px; overflow: auto; white-space: pre-wrap; }
.agy summary { cursor: pointer; color: var(--dsw-alias-label-secondary); }
.agy details[open] > summary { margin-bottom: 8px; }
.agy :focus-visible, .agy-pill:focus-visible { outline: 2px solid var(--dsw-alias-link);
  outline-offset: 1px; }

/* DSH would run the lines of a command or a diff together where the person approves it. */
[data-approval-scroll] > div { white-space: pre-wrap; }

.agy-page, .agy-stack, .agy-card:not(details) { display: flex; flex-direction: column; gap: 12px; }
.agy-stack.agy-tight, .agy-card.agy-tight:not(details) { gap: 4px; }
.agy-row { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 8px; }
.agy-apart { justify-content: space-between; }
.agy-grow { flex: 1 1 220px; min-width: 0; }
.agy-pair, .agy-choices { display: grid; gap: 8px 12px;
  grid-template-columns: repeat(auto-fit, minmax(min(210px, 100%), 1fr)); }
.agy-card { padding: 12px 16px; border: 0.5px solid var(--dsw-alias-settings-card-stroke);
  border-radius: var(--dsw-radius-xl, 16px); background: var(--dsw-alias-settings-card-fill); }
.agy-offer { position: sticky; bottom: -12px; margin: -8px 0; padding: 8px 0;
  background: linear-gradient(var(--dsw-alias-settings-card-fill) 0 0), var(--dsw-alias-bg-layer-1, Canvas); }
.agy-save { padding: 8px 16px; }
.agy-save:has([role=status]:not(:empty)) { position: sticky; bottom: 0;
  border-radius: var(--dsw-radius-xl, 16px); background: var(--dsw-alias-bg-layer-1, Canvas);
  box-shadow: 0 0 0 0.5px var(--dsw-alias-border-l3, #8885), 0 2px 12px #0003; }
.agy-facts { display: grid; grid-template-columns: max-content 1fr; gap: 6px 20px;
  align-items: baseline; }
.agy-checks { padding: 0; list-style: none; }
.agy-checks li { display: flex; flex-wrap: wrap; gap: 0 8px; padding: 2px 0; }
.agy-checks li > :nth-child(1) { width: 48px; }
.agy-checks li > :nth-child(2) { width: 120px; }
.agy-checks li > :nth-child(3) { flex: 1 1 200px; white-space: pre-wrap; }

.agy-faint, .agy-facts dt { color: var(--dsw-alias-label-secondary); }
.agy-field p, .agy-choice .agy-faint { font-size: 12px; line-height: 18px; }
.agy-terms { padding-inline-start: 10px; color: var(--dsw-alias-label-secondary);
  border-inline-start: 2px solid var(--dsw-alias-state-warn-primary); }

.agy-button, .agy-close, .agy-pill { font: inherit; color: inherit; background: none; border: 0;
  cursor: pointer; flex: none; white-space: nowrap; }
.agy-button { max-width: 100%; white-space: normal; padding: 4px 12px; border: 0.5px solid var(--dsw-alias-border-l3, #8885);
  border-radius: var(--dsw-radius-sm, 8px); text-decoration: none; }
.agy-close { width: 28px; height: 28px; border-radius: 50%; color: var(--dsw-alias-label-secondary); }
.agy-pill { height: 28px; padding: 0 8px; border-radius: 14px; font-size: 12px;
  color: var(--dsw-alias-label-secondary); }
:is(.agy-button, .agy-close, .agy-pill):hover { background: var(--dsw-alias-interactive-bg-hover); }
.agy-button[aria-disabled=true] { opacity: 0.4; cursor: not-allowed; }
.agy-primary, .agy-primary:hover { background: var(--dsw-alias-button-primary-fill);
  color: var(--dsw-alias-label-primary-foreground); border-color: transparent; }

.agy-field { display: flex; flex-direction: column; gap: 4px; }
.agy-field.agy-flag { display: grid; grid-template-columns: auto 1fr; gap: 0 8px; }
.agy-flag input { grid-area: 1 / 1 / span 2; margin: 3px 0 auto; }
.agy-input:not([type=checkbox]) { width: 100%; padding: 6px 10px; font: inherit; color: inherit;
  background: var(--dsw-alias-bg-layer-1); border: 0.5px solid var(--dsw-alias-border-l3, #8885);
  border-radius: var(--dsw-radius-sm, 8px); }
.agy-field .agy-input[aria-invalid=true] { border-color: var(--dsw-alias-state-error-primary); }
.agy input { accent-color: var(--dsw-alias-button-primary-fill); }
.agy-choice { display: grid; grid-template-columns: auto 1fr; gap: 0 8px; align-content: start;
  cursor: pointer; }
.agy-choice input { grid-row: span 2; margin: 3px 0 auto; }

.agy progress { --agy-bar: var(--dsw-alias-link); appearance: none; display: block; width: 100%;
  height: 4px; border: 0; border-radius: 2px; overflow: hidden;
  background: var(--dsw-alias-border-l2); }
.agy progress.agy-low { --agy-bar: var(--dsw-alias-state-warn-primary); }
.agy progress::-webkit-progress-bar { background: none; }
.agy progress::-webkit-progress-value { background: var(--agy-bar); }
.agy progress::-moz-progress-bar { background: var(--agy-bar); }

.agy.agy-dock.agy-card { flex: none; flex-flow: row wrap; align-items: baseline; gap: 8px 12px;
  width: calc(100% - 2 * var(--dsh-composer-side-clearance, 16px)); margin: 0 auto;
  max-width: var(--dsh-composer-card-max-width, 720px); max-height: 55vh; overflow: auto; }
.agy.agy-approval.agy-card { width: calc(100% - 2 * var(--dsh-composer-side-clearance, 16px));
  max-width: var(--dsh-chat-content-width, 720px); margin: 8px auto 12px; gap: 8px;
  border: 1px solid var(--dsw-alias-state-warn-secondary);
  background: var(--dsw-specific-input-major, Canvas); }
.agy-approval [role=group] { gap: 6px; max-height: 45vh; overflow: auto; }
.agy-approval p { white-space: pre-wrap; }
.agy-approval > p { max-height: 12vh; overflow: auto; }
.agy.agy-approval pre { max-height: none; flex: none; }
.agy-approval pre > div { min-height: 1lh; }
.agy-approval textarea { resize: none; field-sizing: content; max-height: 20vh; }
.agy-approval > .agy-row { justify-content: flex-end; }
.agy.agy-call > :first-child { display: block; max-width: 100%; padding: 2px 0; border: 0;
  background: none; font: inherit; overflow: hidden; white-space: nowrap; text-overflow: ellipsis;
  outline-offset: -2px; }
.agy-call > button { cursor: pointer; }
.agy-call > :first-child::before { content: '·' / ''; display: inline-block; width: 16px;
  margin-inline-end: 6px; text-align: center; }
.agy-call > button:first-child::before { content: '›' / ''; }
.agy-call > [aria-expanded=true]::before { rotate: 90deg; }
.agy-added { background: color-mix(in srgb, var(--dsw-alias-state-success-primary) 18%, transparent); }
.agy-removed { background: color-mix(in srgb, var(--dsw-alias-state-error-primary) 18%, transparent); }
.agy-dialog { width: min(620px, 100vw - 16px); max-width: none; max-height: calc(100dvh - 48px);
  margin: auto; padding: 20px; white-space: normal; border: 0.5px solid var(--dsw-alias-border-l2);
  border-radius: var(--dsw-radius-xl, 16px); background: var(--dsw-alias-bg-layer-1, Canvas); }
.agy-dialog::backdrop { background: #0006; }
.agy-dialog > .agy-close { position: absolute; top: 16px; inset-inline-end: 16px; }

/* DSH gives every question a text box. This markup marks one that takes only its options. */
[data-question-key]:has(h6 > em > strong) :is([role=radiogroup], [role=group]) > :not(button) {
  display: none; }
[data-question-key] h6:has(> em > strong), [data-question-key] h6 > em > strong { font-size: 12px;
  font-style: normal; font-weight: 400; color: var(--dsw-alias-label-secondary); }
[data-question-key] h6:has(> em > strong) { padding-inline: 16px; }
/* On a phone, the last button of a question or of a plan's review would be cut off. */
[data-question-key]:has(h6 > em > strong) footer, [data-plan-review-key] :has(> button + button) {
  flex-wrap: wrap; flex-shrink: 1; justify-content: flex-end; }
.agy-ring { flex: none; width: 16px; height: 16px; margin: 0 4px; fill: none; stroke-width: 2;
  stroke: var(--dsw-alias-label-secondary); }
.agy.agy-offer { text-align: center; }

/* On a phone, DSH's menu would leave our page, or our card under Models, a hundred pixels. */
@media (max-width: 600px) {
  [role=dialog]:has(> nav):has(.agy) { flex-direction: column; }
  [role=dialog]:has(> nav):has(.agy) > * { width: auto; min-height: 0; }
  [role=dialog]:has(.agy) > nav { flex: none; }
  [role=dialog]:has(.agy) > nav > :has(> button) { flex-direction: row; overflow-x: auto; }
  [role=dialog]:has(.agy) > nav button { flex: none; width: auto; }
}

.agy-good, .agy-ok { color: var(--dsw-alias-state-success-primary); }
.agy-note { color: var(--dsw-alias-state-warn-primary); }
.agy-bad, .agy-failed { color: var(--dsw-alias-state-error-primary); }
`;
