// The panel on which the person allows or refuses an action of the agent, and what they have had
// remembered. On a host without these slots, DSH's own panel asks.

import React from 'react';

import { useAgent } from './agent.js';
import { PRIMARY, box, button, failureNote, h, inLanguage } from './controls.js';
import { Dialog } from './page.js';
import { ask, host, usePluginState } from './store.js';

/**
 * @typedef {import('./store.js').Translate} Translate
 * @typedef {import('./store.js').Failure} Failure
 * @typedef {{en: string, zh: string}} Text
 * @typedef {{grant: object, words: Text}} Remembered
 * @typedef {{sessionId: string, callId: string, toolName: string, key: string, displayReason: Text, answer: (outcome: string) => Promise<void>}} Pending
 * @typedef {{command?: string, always?: Remembered, failure?: Failure}} Details
 */

/** The start of the id of each card in agent mode. */
const CARD_PREFIX = 'agy_';
const DETAILS_RETRY_MS = 1000;
/** @type {Set<() => void>} Each loads a list of remembered approvals again. */
const grantLoaders = new Set();

/** @param {{pendingInteraction?: any}} composer */
export function selectApproval({ pendingInteraction: pending }) {
  return pending?.kind === 'approval' && pending.callId?.startsWith(CARD_PREFIX) ? pending : null;
}

/** @param {{t: Translate, matched: Pending}} props */
export function ApprovalPanel({ t, matched }) {
  return h(Approval, { t, pending: matched, key: matched.key });
}

/** @param {Pending} pending */
function useApprovalDetails({ callId }) {
  const [details, setDetails] = React.useState(/** @type {Details | undefined} */ (undefined));
  React.useEffect(() => {
    if (details && !details.failure) return undefined;
    const load = () => ask('approval', { callId }).then(setDetails);
    const timer = setTimeout(load, details ? DETAILS_RETRY_MS : 0);
    return () => clearTimeout(timer);
  }, [callId, details]);
  return details;
}

/** @param {{t: Translate, pending: Pending}} props */
function Approval({ t, pending }) {
  const details = useApprovalDetails(pending);
  const [words, setWords] = React.useState('');
  const [isBusy, setBusy] = React.useState(false);
  const [failure, setFailure] = React.useState(/** @type {Failure | undefined} */ (undefined));
  // Nothing is allowed unseen, and an approval would lose what was typed for a refusal.
  const mayAllow = details && !details.failure && !isBusy && !words.trim();

  /**
   * @param {string} outcome
   * @param {() => Promise<Failure | undefined>} [first] If it fails, the panel stays.
   */
  async function answer(outcome, first) {
    setBusy(true);
    try {
      const failed = await first?.();
      if (!failed) return await pending.answer(outcome);
      setFailure(failed);
    } catch (error) {
      setFailure({ code: 'UNANSWERED', message: String(error), zh: String(error) });
    }
    setBusy(false);
  }
  const allow = () => answer('allowed-once');
  const reject = () =>
    answer('rejected', words.trim() ? () => sendAsMessage(pending.sessionId, words) : undefined);
  const allowAlways = () =>
    answer('allowed-once', () => changeGrants('remember', pending.sessionId, details?.always));

  /** @param {any} event */
  function onKeyDown(event) {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.shiftKey);
    const isInField = event.target.matches('textarea');
    const enter = isInField
      ? words.trim() && reject
      : !event.target.matches('button') && mayAllow && allow;
    const action = { Escape: reject, Enter: enter }[/** @type {'Enter'} */ (event.key)];
    // An input method uses both keys while it composes.
    const isComposing = event.nativeEvent.isComposing || event.keyCode === 229;
    if (!action || !isPlain || isComposing || event.repeat || isBusy) return;
    event.preventDefault();
    event.stopPropagation();
    void action();
  }

  const always = details?.always;
  const isDiff = ['edit', 'write'].includes(pending.toolName);
  return h(
    'section',
    { className: 'agy agy-card agy-approval', 'aria-busy': isBusy, onKeyDown },
    h('strong', { className: 'agy-note' }, t('approval.waiting')),
    h(
      'div',
      { className: 'agy-stack', role: 'group', 'aria-label': t('approval.details'), tabIndex: 0 },
      h('p', null, inLanguage(t, pending.displayReason)),
      details?.command && h('pre', null, isDiff ? diffLines(details.command) : details.command),
    ),
    always && h('p', { className: 'agy-faint' }, t('approval.covers'), inLanguage(t, always.words)),
    failureNote(t, failure ?? details?.failure),
    h('textarea', {
      className: 'agy-input',
      rows: 1,
      value: words,
      placeholder: t('approval.words'),
      'aria-label': t('approval.words'),
      onChange: (/** @type {any} */ event) => setWords(event.target.value),
    }),
    box(
      'agy-row',
      button(t(words.trim() ? 'approval.send' : 'approval.reject'), reject, { disabled: isBusy }),
      always && button(t('approval.always'), allowAlways, { disabled: !mayAllow }),
      button(t('approval.once'), allow, { ...PRIMARY, disabled: !mayAllow }),
    ),
  );
}

/** @param {string} diff */
function diffLines(diff) {
  /** @type {Record<string, string>} */
  const looks = { '+': 'agy-added', '-': 'agy-removed', '@': 'agy-faint' };
  return diff.split('\n').map((line, key) => h('div', { key, className: looks[line[0]] }, line));
}

/**
 * Steers with `text` as the composer would, so it counts as typed. ACP's refusal can carry no words.
 * @param {string} sessionId
 * @param {string} text
 * @returns {Promise<undefined>}
 */
async function sendAsMessage(sessionId, text) {
  const { session } = host.service('sessions').binding(sessionId);
  const { ok, error } = await session.prompt([{ type: 'text', text }], 'steer');
  if (!ok) throw new Error(error.message);
}

/**
 * @param {'remember' | 'withdraw'} intent
 * @param {string} sessionId
 * @param {Remembered | undefined} remembered
 * @returns {Promise<Failure | undefined>}
 */
async function changeGrants(intent, sessionId, remembered) {
  const { failure } = await ask(intent, { sessionId, grant: remembered?.grant });
  grantLoaders.forEach((load) => load());
  return failure;
}

/**
 * Beside the model picker, once something is remembered.
 * @param {import('./agent.js').Place & {t: Translate, session?: {running?: boolean}}} props
 */
export function GrantsPill(props) {
  const { t, sessionId, session } = props;
  const isAgent = Boolean(useAgent(props, usePluginState()).program);
  const [known, setKnown] = React.useState(/** @type {Record<string, Remembered[]>} */ ({}));
  const [isOpen, setOpen] = React.useState(false);
  const [failure, setFailure] = React.useState(/** @type {Failure | undefined} */ (undefined));
  React.useEffect(() => {
    if (!isAgent) return undefined;
    const load = () =>
      void ask('grants', { sessionId }).then(
        ({ grants }) => grants && setKnown({ [sessionId]: grants }),
      );
    load();
    grantLoaders.add(load);
    return () => void grantLoaders.delete(load);
    // Another tab may have changed them.
  }, [isAgent, sessionId, isOpen, session?.running]);
  const grants = known[sessionId] ?? [];
  if (grants.length === 0 && !isOpen) return null;

  const row = (/** @type {Remembered} */ remembered) =>
    box(
      'agy-row agy-apart',
      box('agy-grow', inLanguage(t, remembered.words)),
      button(t('grants.withdraw'), () =>
        changeGrants('withdraw', sessionId, remembered).then(setFailure),
      ),
    );
  const about = h(
    'p',
    { className: 'agy-faint' },
    t(grants.length ? 'grants.about' : 'grants.none'),
  );
  return h(
    React.Fragment,
    null,
    button(t('grants.count', { count: grants.length }), () => setOpen(true), {
      className: 'agy-pill',
      'aria-haspopup': 'dialog',
    }),
    isOpen &&
      h(
        Dialog,
        { t, label: t('grants'), onClose: () => setOpen(false) },
        box(
          'agy-stack',
          h('h2', null, t('grants')),
          about,
          ...grants.map(row),
          failureNote(t, failure),
        ),
      ),
  );
}
