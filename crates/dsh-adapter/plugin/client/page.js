// The settings page, and the ways to it.

import React from 'react';

import { Account, accountSummary, useSave, usesABrowser } from './account.js';
import { AgentCard } from './agent.js';
import { box, button, card, failureNote, form, h, worded } from './controls.js';
import { Diagnosis, Network } from './diagnosis.js';
import { SaveBar, useFields } from './fields.js';
import { Job, Progress, startIfConfirmed } from './progress.js';
import { Quota } from './quota.js';
import { act, useEagerness, usePluginState } from './store.js';

/**
 * @typedef {import('./store.js').Translate} Translate
 * @typedef {{t: Translate, state: import('./store.js').State}} Props
 */

/** These have a card of their own, or can't change while DSH runs. */
const NOT_ADVANCED = [
  ...['auth', 'personalAsProvider', 'gcpProject', 'gcpLocation'],
  ...['proxy', 'downloadUrl', 'webSearch', 'provider', 'agentCommand'],
];

/** @param {{t: Translate}} props */
export function SettingsPage({ t }) {
  const state = usePluginState();
  useEagerness(true);
  return state?.values ? h(Cards, { t, state }) : box('agy', failureNote(t, state?.failure));
}

/** @param {Props} props */
function Cards({ t, state }) {
  const onSave = useSave(state);
  const warning = (/** @type {{en: string, zh: string}} */ text) =>
    h('p', { className: 'agy-note' }, worded(t, text));
  return box(
    'agy agy-page',
    h('header', null, h('h2', null, 'Google Antigravity'), box('agy-faint', t('about'))),
    card(
      t('status'),
      state.problem ? failureNote(t, state.problem) : box('', ...state.warnings.map(warning)),
      h(Glance, { t, state }),
      state.progress && h(Progress, { t, progress: state.progress }),
      h(Job, { t, state, task: 'install' }),
      h(Job, { t, state, task: 'stop' }),
    ),
    h(Account, { t, state }),
    usesABrowser(state) && card(t('quota'), h(Quota, { t, state })),
    state.hasAgentMode && h(AgentCard, { t, state, onSave }),
    h(Network, { t, state, onSave }),
    h(Diagnosis, { t, state }),
    h(Advanced, { t, state, onSave }),
    h(SaveBar, { t, onSave }),
  );
}

/** @param {Props} props */
function Glance({ t, state }) {
  const { server, serverVersion, isRunning, plan, models, jobs } = state;
  const control = (/** @type {string} */ task, /** @type {() => unknown} */ onClick) =>
    button(t(task), onClick, { disabled: jobs[task]?.isDone === false });
  const install = control('install', () => act('start', { task: 'install' }));
  const stop = control('stop', () => startIfConfirmed(state, 'stop', t('stop.confirm')));
  const presence = !server ? 'status.absent' : isRunning ? 'status.running' : 'status.stopped';
  const serverRow = box(
    'agy-row agy-apart',
    h('span', { title: server?.path }, [t(presence), serverVersion].filter(Boolean).join(' · ')),
    !server && !state.problem ? install : isRunning && stop,
  );
  const rows = [
    ['status.plugin', state.version],
    ['status.server', serverRow],
    ['account', accountSummary({ t, state })],
    ['status.plan', plan],
    ['status.models', models.join(', ') || t('status.noModels')],
  ];
  const cells = rows.flatMap(([key, value]) =>
    value ? [h('dt', null, t(key)), h('dd', null, value)] : [],
  );
  return h('dl', { className: 'agy-facts' }, ...cells);
}

/** @param {Props & {onSave: () => unknown}} props */
function Advanced({ t, state, onSave }) {
  const fields = useFields(t, state);
  const names = Object.keys(state.defaults).filter((name) => !NOT_ADVANCED.includes(name));
  const details = React.useRef(/** @type {HTMLDetailsElement | null} */ (null));
  const refused = names.filter(fields.refusalOf).join();
  // A refusal unfolds the form, and only the user folds it: the first key typed ends the refusal.
  React.useEffect(() => {
    if (!refused || !details.current || details.current.open) return;
    details.current.open = true;
    details.current.querySelector('[role=alert]')?.scrollIntoView({ block: 'nearest' });
  }, [refused]);
  return h(
    'details',
    { ref: details, className: 'agy-card' },
    h('summary', null, t('advanced')),
    form(
      onSave,
      h('p', { className: 'agy-faint' }, t('advanced.hint')),
      box('agy-pair', ...names.map((name) => fields.field(name))),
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
      box('agy-faint', state?.values && accountSummary({ t, state })),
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
