// The last known quota. Drawing it asks Google nothing.

import { box, button, h, textIfAny } from './controls.js';
import { Job } from './progress.js';
import { act } from './store.js';

/** @typedef {import('./store.js').Translate} Translate */

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
];

/**
 * @param {Translate} t
 * @param {number} time In seconds since 1970.
 */
function fromNow(t, time) {
  const seconds = time - Date.now() / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= 1.5 * length) ?? [];
  if (!unit || !length) return t(seconds > 0 ? 'soon' : 'justNow');
  return new Intl.RelativeTimeFormat(t('language')).format(Math.round(seconds / length), unit);
}

/**
 * @param {Translate} t
 * @param {Record<string, any>} limit
 */
export function describeLimit(t, { percentLeft, resetsAt, hasReset }) {
  const left = t('quota.left', { percentLeft });
  if (hasReset) return `${left} · ${t('quota.hasReset')}`;
  return resetsAt ? `${left} · ${t('quota.resets', { when: fromNow(t, resetsAt) })}` : left;
}

/**
 * The CLI has an account of its own.
 * @param {import('./store.js').State} state
 * @param {string} [program]
 */
export function quotaOf(state, program) {
  return program === 'cli'
    ? { ...state.cli, task: 'cliUsage', isSignedIn: true }
    : { ...state, task: 'usage' };
}

/**
 * @param {Translate} t
 * @param {import('./store.js').State} account
 */
export function spentNote(t, { spentNames }) {
  return t('quota.spent', { models: new Intl.ListFormat(t('language')).format(spentNames) });
}

/**
 * The limit that a model will meet first.
 * @param {import('./store.js').State} state
 * @param {string} model
 */
export function tightestLimit({ quota }, model) {
  /** @type {{models: string[], tightest: Record<string, any>}[]} */
  const groups = quota?.groups ?? [];
  return groups.find(({ models }) => models.includes(model))?.tightest;
}

/** @param {{t: Translate, state: import('./store.js').State, program?: string}} props */
export function Quota({ t, state, program }) {
  const account = quotaOf(state, program);
  const { quota, task, isSignedIn, spentNames } = account;
  const limitRow = (/** @type {Record<string, any>} */ limit) => {
    const period = textIfAny(t, `quota.${limit.period}`) ?? limit.period;
    const bar = { value: limit.percentLeft, max: 100, className: limit.isLow ? 'agy-low' : '' };
    return box(
      'agy-stack agy-tight',
      box('agy-row agy-apart', period, box('agy-faint', describeLimit(t, limit))),
      h('progress', { 'aria-label': period, ...bar }),
    );
  };
  const groups = (quota?.groups ?? []).map((/** @type {any} */ { name, limits }) =>
    box('agy-stack agy-tight', box('agy-faint', name), ...limits.map(limitRow)),
  );
  const age = quota ? t('quota.age', { when: fromNow(t, quota.askedAt) }) : t('quota.unknown');
  const disabled = !isSignedIn || state.jobs[task]?.isDone === false;
  return box(
    'agy-stack',
    spentNames?.length > 0 && h('p', { className: 'agy-bad' }, spentNote(t, account)),
    ...groups,
    box(
      'agy-row agy-apart',
      box('agy-faint', age),
      button(t('quota.refresh'), () => act('start', { task }), { disabled }),
    ),
    h(Job, { t, state, task }),
  );
}
