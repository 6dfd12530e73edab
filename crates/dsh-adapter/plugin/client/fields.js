// Settings as fields. The sidecar judges what is typed, and DSH stores it in the user's patch.

import React from 'react';

import { Field, h, textIfAny, withCode } from './controls.js';
import { ask, refresh, services, useSnapshot } from './store.js';

/**
 * @param {import('./store.js').Translate} t
 * @param {Record<string, unknown>} defaults
 */
export function useFields(t, defaults) {
  const stored = useSnapshot(services.form);
  const [typed, setTyped] = React.useState(/** @type {Record<string, unknown>} */ ({}));
  const [refused, setRefused] = React.useState(/** @type {Record<string, string>} */ ({}));
  const [outcome, setOutcome] = React.useState('');

  /** @param {string} name */
  const valueOf = (name) => typed[name] ?? stored?.value?.[name] ?? defaults[name];

  /**
   * @param {string} name
   * @param {unknown} value
   */
  function change(name, value) {
    setTyped({ ...typed, [name]: value });
    setRefused({ ...refused, [name]: '' });
    setOutcome('');
  }

  /**
   * @param {string} name
   * @param {object} [extra] More for the input.
   */
  function field(name, extra) {
    const value = valueOf(name);
    const isFlag = typeof defaults[name] === 'boolean';
    const shown = isFlag
      ? { type: 'checkbox', checked: Boolean(value) }
      : { value: typeof value === 'object' ? JSON.stringify(value) : String(value) };
    const onChange = (/** @type {any} */ { target }) =>
      change(name, isFlag ? target.checked : target.value);
    return h(Field, {
      label: textIfAny(t, `field.${name}`) ?? h('code', null, name),
      hint: textIfAny(t, `hint.${name}`),
      refusal:
        refused[name] &&
        withCode(textIfAny(t, `refused.${name}`) ?? t('refused', { reason: refused[name] })),
      input: { ...shown, onChange, ...extra },
    });
  }

  /** Saves all that was typed or none of it, and returns which. */
  async function save() {
    const verdict = await ask('validate', { fields: typed });
    setRefused(verdict.refused ?? {});
    if (Object.keys(verdict.refused ?? {}).length > 0) return false;
    const changes = Object.entries(verdict.values ?? {}).map(([name, value]) =>
      value === null ? { op: 'unset', path: [name] } : { op: 'set', path: [name], value },
    );
    const isSaved =
      !verdict.failure &&
      (changes.length === 0 || Boolean(await services.form?.mutate(changes).catch(() => false)));
    setOutcome(!isSaved ? 'unsaved' : changes.length > 0 ? 'saved' : '');
    if (isSaved) setTyped((now) => typedSince(typed, now));
    await refresh();
    return isSaved;
  }

  const className = outcome === 'saved' ? 'agy-faint' : 'agy-bad';
  const isOutdated = outcome === 'saved' && Object.keys(typed).length > 0;
  const status = outcome && !isOutdated && h('span', { role: 'status', className }, t(outcome));
  return { valueOf, change, field, save, status };
}

/**
 * The user may type on while a save is under way.
 * @param {Record<string, unknown>} saved
 * @param {Record<string, unknown>} now
 */
function typedSince(saved, now) {
  return Object.fromEntries(Object.entries(now).filter(([name, value]) => value !== saved[name]));
}
