// Settings as fields. All share one draft, which outlasts the page being closed, and one Save.

import React from 'react';
import { Field, PRIMARY, box, button, h, worded } from './controls.js';
import { ask, refresh } from './store.js';

/**
 * @typedef {import('./store.js').Translate} Translate
 * @typedef {object} Draft
 * @property {Record<string, unknown>} typed
 * @property {Record<string, any>} refused Why a typed value was not saved.
 * @property {'' | 'saved' | 'unsaved'} outcome Of the last save, until the next edit.
 */

const drafts = {
  /** @type {Draft} */ current: { typed: {}, refused: {}, outcome: '' },
  /** @type {Set<() => void>} */ listeners: new Set(),
};

/** @param {Partial<Draft>} change */
function changeDraft(change) {
  drafts.current = { ...drafts.current, ...change };
  drafts.listeners.forEach((listener) => listener());
}

/** @param {() => void} listener */
function watchDraft(listener) {
  drafts.listeners.add(listener);
  return () => void drafts.listeners.delete(listener);
}

export function useDraft() {
  const draft = React.useSyncExternalStore(watchDraft, () => drafts.current);
  return { ...draft, hasEdits: Object.keys(draft.typed).length > 0 };
}

/**
 * @param {string} name
 * @param {unknown} value Undefined takes the edit back.
 */
export function edit(name, value) {
  const typed = { ...drafts.current.typed, [name]: value };
  if (value === undefined) delete typed[name];
  changeDraft({ typed, refused: { ...drafts.current.refused, [name]: '' }, outcome: '' });
}

/** @param {Record<string, string>} refused */
export function refuse(refused) {
  changeDraft({ refused });
}

export function discardDraft() {
  changeDraft({ typed: {}, refused: {}, outcome: '' });
}

/** Saves all that was typed, or none of it. */
export async function saveDraft() {
  const fields = drafts.current.typed;
  const { refused = {}, isSaved } = await ask('save', { fields });
  // Before the draft goes, so that no field shows its old value in between.
  await refresh();
  // The user may have typed on meanwhile.
  const left = Object.entries(drafts.current.typed).filter(
    ([name, value]) => !isSaved || value !== fields[name],
  );
  const outcome = isSaved ? 'saved' : Object.keys(refused).length > 0 ? '' : 'unsaved';
  changeDraft({ typed: Object.fromEntries(left), refused, outcome });
}

/** @param {Event} event */
export function warnOfUnsavedEdits(event) {
  if (Object.keys(drafts.current.typed).length > 0) event.preventDefault();
}

/**
 * @param {Translate} t
 * @param {import('./store.js').State} state
 */
export function useFields(t, { values, defaults, wrong }) {
  const { typed, refused } = useDraft();

  /** @param {string} name */
  const valueOf = (name) => typed[name] ?? values?.[name] ?? '';

  /** @param {string} name */
  function refusalOf(name) {
    const reason = refused[name] || (name in typed ? undefined : wrong?.[name]);
    return reason === 'needed' ? t(`needed.${name}`) : reason && worded(t, reason);
  }

  /**
   * @param {string} name
   * @param {object} [extra] More for the input.
   * @param {unknown} [hint] In place of the setting's own.
   */
  function field(name, extra, hint) {
    const value = valueOf(name);
    const isFlag = typeof defaults[name] === 'boolean';
    const shown = isFlag
      ? { type: 'checkbox', checked: value === true }
      : { value: typeof value === 'object' ? JSON.stringify(value) : String(value) };
    const onChange = (/** @type {any} */ { target }) =>
      edit(name, isFlag ? target.checked : target.value);
    return h(Field, {
      label: t(`field.${name}`),
      hint: hint ?? h(React.Fragment, null, t(`hint.${name}`), ' ', h('code', null, name)),
      refusal: refusalOf(name),
      input: { ...shown, onChange, ...extra },
    });
  }

  return { valueOf, refusalOf, field };
}

/** @param {{t: Translate, onSave: () => unknown}} props */
export function SaveBar({ t, onSave }) {
  const { hasEdits, outcome } = useDraft();
  const note = outcome === 'unsaved' ? outcome : hasEdits ? 'edited' : outcome;
  const className = note === 'unsaved' ? 'agy-bad' : 'agy-faint';
  return box(
    'agy-row agy-save',
    button(t('save'), onSave, PRIMARY),
    hasEdits && button(t('discard'), discardDraft),
    h('span', { role: 'status', className }, note && t(note)),
  );
}
