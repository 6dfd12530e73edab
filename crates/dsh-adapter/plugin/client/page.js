// The settings page, and the ways to it.

import React from 'react';

import { Account } from './account.js';
import { box, button, card, failureNote, form, h, submitButton } from './controls.js';
import { Diagnosis, Network } from './diagnosis.js';
import { useFields } from './fields.js';
import { Progress } from './progress.js';
import { Quota } from './quota.js';
import { act, useEagerness, usePluginState } from './store.js';

/**
 * @typedef {import('./store.js').Translate} Translate
 * @typedef {{t: Translate, state: import('./store.js').State}} Props
 */

/** These have a card of their own, or can't change while DSH runs, or have no effect. */
const NOT_ADVANCED = [
  ...['auth', 'gcpProject', 'gcpLocation', 'proxy', 'downloadUrl', 'webSearch'],
  ...['provider', 'ignoreUnsupportedOptions'],
];

/** @param {{t: Translate}} props */
export function SettingsPage({ t }) {
  const state = usePluginState();
  useEagerness(true);
  if (!state?.defaults) return box('agy', failureNote(t, state?.failure));
  const job = (/** @type {string[]} */ ...tasks) =>
    tasks.includes(state.job?.task) && h(Job, { t, state });
  // A download or a sign-in that a turn or a command has begun.
  const unowned = state.job?.isDone !== false && state.progress;
  return box(
    'agy agy-page',
    h('header', null, h('h2', null, 'Google Antigravity'), box('agy-faint', t('about'))),
    card(
      t('status'),
      failureNote(t, state.failure ?? state.problem),
      !state.failure && h(Glance, { t, state }),
      unowned && h(Progress, { t, progress: state.progress }),
      job('install', 'restart'),
    ),
    h(Account, { t, state, job: job('login', 'logout') }),
    state.usesKey === false && card(t('quota'), h(Quota, { t, state }), job('usage')),
    h(Network, { t, state }),
    h(Diagnosis, { t, state, job: job('doctor', 'check') }),
    h(Advanced, { t, state }),
  );
}

/** @param {Props} props */
function signInSummary({ t, state: { auth, usesKey, hasKey, isSignedIn } }) {
  const method = t(`auth.${auth}`);
  if (hasKey) return t('status.hasKey', { method });
  if (auth === 'gemini-api-key' || (usesKey && !isSignedIn)) return t('status.noKey', { method });
  return isSignedIn ? t('status.signedIn', { method }) : t('status.signedOut');
}

/** @param {Props} props */
function Glance({ t, state }) {
  const { server, serverVersion, isRunning, plan, models, job } = state;
  const start = (/** @type {string} */ task) =>
    button(t(task), () => act('start', { task }), { disabled: job?.isDone === false });
  const presence = !server ? 'status.absent' : isRunning ? 'status.running' : 'status.stopped';
  const serverRow = box(
    'agy-row agy-apart',
    h('span', { title: server?.path }, [t(presence), serverVersion].filter(Boolean).join(' · ')),
    !server && !state.problem ? start('install') : isRunning && start('restart'),
  );
  const rows = [
    ['status.plugin', state.version],
    ['status.server', serverRow],
    ['account', signInSummary({ t, state })],
    ['status.plan', plan],
    ['status.models', models.join(', ') || t('status.noModels')],
  ];
  const cells = rows.flatMap(([key, value]) =>
    value ? [h('dt', null, t(key)), h('dd', null, value)] : [],
  );
  return h('dl', { className: 'agy-facts' }, ...cells);
}

/** @param {Props} props */
export function Job({ t, state: { job, hasKey } }) {
  if (job.failure) return failureNote(t, job.failure);
  if (job.isDone) {
    const isKey = job.task === 'login' && hasKey;
    return h('p', { role: 'status' }, t(isKey ? 'done.key' : `done.${job.task}`));
  }
  const cancel = button(t('cancel'), () => act('cancel'));
  return box(
    'agy-stack',
    h(Progress, { t, progress: job.progress ?? { step: 'working' } }),
    // A download goes on whether or not it is awaited.
    job.task !== 'install' && box('agy-row', cancel),
  );
}

/** @param {Props} props */
function Advanced({ t, state }) {
  const fields = useFields(t, state.defaults);
  const names = Object.keys(state.defaults).filter((name) => !NOT_ADVANCED.includes(name));
  return h(
    'details',
    { className: 'agy-card' },
    h('summary', null, t('advanced')),
    form(
      fields.save,
      h('p', { className: 'agy-faint' }, t('advanced.hint')),
      box('agy-pair', ...names.map((name) => fields.field(name))),
      box('agy-row', submitButton(t('save')), fields.status),
    ),
  );
}

/**
 * Our card under Models.
 * @param {{t: Translate}} props
 */
export function ProviderCard({ t }) {
  const state = usePluginState();
  const [isUnfolded, setUnfolded] = React.useState(false);
  // DSH gives a card no way to open a page but its menu's own button.
  function open(/** @type {any} */ { currentTarget }) {
    const buttons = currentTarget.closest('[role=dialog]')?.querySelectorAll('button') ?? [];
    const entry = [...buttons].find((it) => it.textContent === t('menu'));
    if (entry) entry.click();
    else setUnfolded(!isUnfolded);
  }
  return box(
    'agy agy-stack',
    box(
      'agy-row agy-apart',
      box('agy-faint', state?.auth && signInSummary({ t, state })),
      button(t('openSettings'), open),
    ),
    isUnfolded && h(SettingsPage, { t }),
  );
}

/**
 * DSH gives the composer no way to open its settings, so there the page comes in a dialog.
 * @param {{t: Translate, label: string, onClose: () => void, children: unknown}} props
 */
export function Dialog({ t, label, onClose, children }) {
  const dialog = React.useRef(/** @type {HTMLDialogElement | null} */ (null));
  React.useEffect(() => dialog.current?.showModal(), []);
  // Escape would also stop the turn, and Enter send the draft.
  const onKeyDown = (/** @type {Event} */ event) => event.stopPropagation();
  return h(
    'dialog',
    { ref: dialog, className: 'agy agy-dialog', 'aria-label': label, onClose, onKeyDown },
    button('✕', () => dialog.current?.close(), {
      className: 'agy-close',
      'aria-label': t('close'),
    }),
    children,
  );
}
