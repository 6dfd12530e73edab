// Around the composer: what a turn waits for, above it, and the quota, beside the model picker.

import React from 'react';

import { AccountQuestion, usesABrowser } from './account.js';
import { useAgent } from './agent.js';
import { box, button, failureNote, h, inLanguage, textIfAny, worded } from './controls.js';
import { discardDraft, useDraft } from './fields.js';
import { Dialog, SettingsPage } from './page.js';
import { Progress } from './progress.js';
import { Quota, describeLimit, quotaOf, spentNote, tightestLimit } from './quota.js';
import { Result } from './result.js';
import {
  act,
  ask,
  useDrawsProgress,
  useEagerness,
  useOurModel,
  usePickedModel,
  usePluginState,
} from './store.js';

/** @typedef {import('./store.js').Translate} Translate */

/** After the composer empties, the command or the turn that it held is about to show. */
const AFTER_SENDING_MS = 3000;
/** Well within the time for which an idle server is kept. */
const WAKE_EVERY_MS = 20_000;
/** In these steps, a setting may be what the user needs. */
const MENDABLE_STEPS = ['downloading', 'signIn', 'retrying'];

/** @param {boolean} hasDraft */
function useHasJustSent(hasDraft) {
  const [hasJustSent, setJustSent] = React.useState(false);
  const hadDraft = React.useRef(hasDraft);
  React.useEffect(() => {
    setJustSent(hadDraft.current && !hasDraft);
    hadDraft.current = hasDraft;
    const timer = setTimeout(() => setJustSent(false), AFTER_SENDING_MS);
    return () => clearTimeout(timer);
  }, [hasDraft]);
  return hasJustSent;
}

/**
 * Has the server start, and resume the conversation, while the user types.
 * @param {import('./agent.js').Place} place
 * @param {string} intent
 * @param {string} draft Empty if it is for another provider.
 */
function useWaking({ sessionId, useSessions }, intent, draft) {
  // After a restart, DSH shows a conversation without loading it.
  const cwd = useSessions?.((all) => all.byId[sessionId]?.cwd);
  const last = React.useRef({ sessionId: '', time: 0 });
  React.useEffect(() => {
    const { current } = last;
    const isAwake = current.sessionId === sessionId && Date.now() - current.time < WAKE_EVERY_MS;
    if (!draft.trim() || draft.startsWith('/') || isAwake) return;
    last.current = { sessionId, time: Date.now() };
    void ask(intent, { sessionId, cwd });
  }, [sessionId, intent, cwd, draft]);
}

/**
 * @param {import('./agent.js').Place & {t: Translate, session?: {running?: boolean}, input?: {draft?: string}}} props
 */
export function Dock(props) {
  const { t, sessionId, session, input } = props;
  const state = usePluginState();
  const { program, notes } = useAgent(props, state, true);
  const picked = useOurModel(sessionId);
  const [showsSettings, setShowsSettings] = React.useState(false);
  const [hiddenWarning, setHiddenWarning] = React.useState('');
  const { progress: ofTurn, isWorking, failed } = state?.conversations?.[sessionId] ?? {};
  const { notice, failure } = state?.panels?.[sessionId] ?? {};
  const anyPicked = usePickedModel(sessionId);
  const hasJustSent = useHasJustSent(Boolean(input?.draft));
  useDrawsProgress();
  useWaking(
    props,
    program ? 'wakeAgent' : 'wake',
    (picked && !session?.running && input?.draft) || '',
  );
  useEagerness(Boolean((picked && session?.running) || isWorking || hasJustSent));

  const { hasEdits } = useDraft();
  // A turn that needs the server waits for the home's sign-in or download, whoever began that.
  const isHeldUp = isWorking || ['starting', 'opening', 'queued'].includes(ofTurn?.step);
  const progress = (isHeldUp && state?.progress) || ofTurn || (isWorking && { step: 'working' });
  // On a host that does not tell which model is picked, a waiting turn shows that it is ours.
  const isOpen = program ? program === 'server' && state?.question === 'account' : state?.question;
  const isAsking = isOpen && (picked || state?.conversations?.[sessionId]?.isAnswering);
  // Picking another model, or another provider, can be the cure.
  const isCured = anyPicked && (!picked || failure?.models?.includes(picked.model) === false);
  const cure = failure?.cure ? worded(t, failure.cure) : textIfAny(t, `cure.${failure?.code}`);
  const advice = !isCured && cure;
  const cause = failure?.cause && !isCured && worded(t, failure.cause);
  const limit = picked && state && tightestLimit(quotaOf(state, program), picked.model);
  const warning = limit?.isLow ? `${limit.period} ${limit.resetsAt}` : '';
  const settings = button(t('openSettings'), () => setShowsSettings(true));
  const dismiss = () => act('dismiss', { sessionId });

  /**
   * @param {unknown} content
   * @param {unknown} action
   * @param {() => unknown} [onClose]
   */
  const panel = (content, action, onClose) =>
    h(
      'section',
      { className: 'agy agy-card agy-dock', 'aria-label': 'Google Antigravity' },
      box('agy-grow', content),
      action,
      onClose && button('✕', onClose, { className: 'agy-close', 'aria-label': t('dismiss') }),
    );
  const result = notice && h(Result, { t, kind: notice.kind, text: inLanguage(t, notice.text) });
  let shown = null;
  if (isAsking && !isWorking && !notice) {
    shown = panel(h(AccountQuestion, { t, state, sessionId }), settings);
  } else if (progress) {
    // The reply to a pasted address stands below the sign-in that it was meant for.
    const content = box('agy-stack', h(Progress, { t, progress }), progress.link && result);
    shown = panel(content, MENDABLE_STEPS.includes(progress.step) && settings);
  } else if (notice) {
    shown = panel(result, null, dismiss);
  } else if (advice || cause) {
    const lines = [h('p', null, advice || cause), advice && box('agy-faint', cause)];
    shown = panel(h('div', { role: 'alert' }, ...lines), settings, dismiss);
  } else if (failed && state?.failure) {
    // The sidecar does not run, so it has no panel to give.
    shown = panel(failureNote(t, state.failure), null);
  } else if (hasEdits) {
    const ways = box('agy-row', settings, button(t('discard'), discardDraft));
    shown = panel(h('p', { role: 'status' }, t('edited.left')), ways);
  } else if (limit && warning && warning !== hiddenWarning) {
    const text = t('quota.low', { limit: describeLimit(t, limit) });
    shown = panel(h('p', { role: 'status' }, text), null, () => setHiddenWarning(warning));
  } else if (notes.length > 0) {
    shown = panel(
      notes.map((note) => h('p', { role: 'status', key: note.en }, worded(t, note))),
      null,
    );
  }
  const dialog = { t, label: t('openSettings'), onClose: () => setShowsSettings(false) };
  return h(React.Fragment, null, shown, showsSettings && h(Dialog, dialog, h(SettingsPage, { t })));
}

/** @param {import('./agent.js').Place & {t: Translate}} props */
export function QuotaPill(props) {
  const { t, sessionId } = props;
  const state = usePluginState();
  const { program } = useAgent(props, state);
  const picked = useOurModel(sessionId);
  const [isOpen, setOpen] = React.useState(false);
  if (!picked || !state) return null;
  const account = quotaOf(state, program);
  const { quota, spentModels } = account;
  const isQuotaSpent = spentModels?.includes(picked.model);
  // A CLI on an API key has no quota, which shows only in that it gives no figures.
  if (program === 'cli' ? !quota && !isQuotaSpent : !state.isSignedIn || !usesABrowser(state))
    return null;

  const limit = tightestLimit(account, picked.model);
  const figure = limit && !limit.hasReset ? t('quota.left', limit) : t('quota');
  const detail = limit ? describeLimit(t, limit) : t(quota ? 'quota.noGroup' : 'quota.unknown');
  const title = isQuotaSpent ? spentNote(t, account) : detail;
  const tone = isQuotaSpent ? 'agy-bad' : limit?.isLow ? 'agy-note' : '';
  return h(
    React.Fragment,
    null,
    button(isQuotaSpent ? t('quota.none') : figure, () => setOpen(true), {
      className: `agy-pill ${tone}`,
      title,
      'aria-label': `${t('quota')}: ${title}`,
      'aria-haspopup': 'dialog',
    }),
    isOpen &&
      h(
        Dialog,
        { t, label: t('quota'), onClose: () => setOpen(false) },
        box('agy-stack', h('h2', null, t('quota')), h(Quota, { t, state, program })),
      ),
  );
}
