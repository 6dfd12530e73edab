// The small parts. DSH's own change without notice, so these only borrow its colours.

import React from 'react';

/** @typedef {import('./store.js').Translate} Translate */

export const h = React.createElement;

/**
 * @param {string} className
 * @param {unknown[]} children
 */
export function box(className, ...children) {
  return h('div', { className }, ...children);
}

/**
 * @param {string} label
 * @param {(event: any) => unknown} onClick
 * @param {object} [props]
 */
export function button(label, onClick, props) {
  // A disabled button would lose the focus.
  const { disabled, ...rest } = /** @type {{disabled?: boolean}} */ (props ?? {});
  const state = { 'aria-disabled': disabled, onClick: disabled ? undefined : onClick };
  return h('button', { type: 'button', className: 'agy-button', ...state, ...rest }, label);
}

export const NEW_TAB = { target: '_blank', rel: 'noreferrer' };
export const PRIMARY = { className: 'agy-button agy-primary' };

/**
 * @param {string} title
 * @param {unknown[]} children
 */
export function card(title, ...children) {
  const heading = h('h3', null, title);
  return h('section', { className: 'agy-card', 'aria-label': title }, heading, ...children);
}

/**
 * Shows what stands in backticks as code. All of it stays text.
 * @param {string} text
 */
export function withCode(text) {
  const parts = text.split(/`([^`\n]+)`/);
  return h(React.Fragment, null, ...parts.map((it, at) => (at % 2 ? h('code', null, it) : it)));
}

/**
 * @param {Translate} t
 * @param {string} key One that is made from what the plugin says, and may have no text.
 */
export function textIfAny(t, key) {
  const text = t(key);
  return text.endsWith(key) ? undefined : text;
}

/**
 * The sidecar words a text or a failure in both languages.
 * @param {Translate} t
 * @param {{en?: string, message?: string, zh: string}} text
 */
export function inLanguage(t, { en, message, zh }) {
  return t('language') === 'en' ? (en ?? message ?? '') : zh;
}

/**
 * @param {Translate} t
 * @param {Parameters<typeof inLanguage>[1]} text
 */
export function worded(t, text) {
  return withCode(inLanguage(t, text));
}

/**
 * @param {Translate} t
 * @param {import('./store.js').Failure | undefined} failure
 */
export function failureNote(t, failure) {
  if (!failure) return null;
  const words = failure.code === 'OFFLINE' ? t('cure.OFFLINE') : worded(t, failure);
  return h('p', { role: 'alert', className: 'agy-bad' }, words);
}

/**
 * @param {{t: Translate, label: string, text: () => string | Promise<string>}} props
 */
export function CopyButton({ t, label, text }) {
  const [outcome, setOutcome] = React.useState(/** @type {{uncopied?: string} | null} */ (null));
  async function copy() {
    const copied = await text();
    try {
      await navigator.clipboard.writeText(copied);
      setOutcome({});
    } catch {
      // A page that is served without TLS to another machine has no clipboard.
      setOutcome({ uncopied: copied });
    }
  }
  const byHand = { readOnly: true, rows: 4, 'aria-label': t('copyByHand'), className: 'agy-input' };
  return h(
    React.Fragment,
    null,
    button(label, copy),
    outcome && h('span', { role: 'status' }, t(outcome.uncopied ? 'copyByHand' : 'copied')),
    outcome?.uncopied && h('textarea', { ...byHand, value: outcome.uncopied }),
  );
}

/**
 * A long form's refusal can be far from its button.
 * @param {Element | null} element
 */
function reveal(element) {
  element?.parentElement?.scrollIntoView({ block: 'nearest' });
}

/**
 * @param {{label: unknown, hint?: unknown, refusal?: unknown, input: Record<string, any>}} props
 */
export function Field({ label, hint, refusal, input }) {
  const id = React.useId();
  const noteId = refusal || hint ? `${id}-note` : undefined;
  const note = refusal
    ? h('p', { id: noteId, ref: reveal, role: 'alert', className: 'agy-bad' }, refusal)
    : hint && h('p', { id: noteId, className: 'agy-faint' }, hint);
  return box(
    input.type === 'checkbox' ? 'agy-field agy-flag' : 'agy-field',
    h('label', { htmlFor: id }, label),
    h('input', {
      id,
      className: 'agy-input',
      autoComplete: 'off',
      spellCheck: false,
      'aria-invalid': Boolean(refusal),
      'aria-describedby': noteId,
      ...input,
    }),
    note,
  );
}

/**
 * @param {() => unknown} onSubmit
 * @param {unknown[]} children
 */
export function form(onSubmit, ...children) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    onSubmit();
  };
  // Without a submit button, Enter does nothing in a form that has several fields.
  const onEnter = h('button', { type: 'submit', hidden: true });
  return h('form', { className: 'agy-stack', onSubmit: submit }, ...children, onEnter);
}

/**
 * @param {string} label
 * @param {object} [props]
 */
export function submitButton(label, props) {
  return h('button', { type: 'submit', className: 'agy-button', ...props }, label);
}
