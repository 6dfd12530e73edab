// Beside the composer in agent mode: how full the context is, and the terminal's conversations.

import React from 'react';

import { useAgent } from './agent.js';
import { box, button, failureNote, h } from './controls.js';
import { Dialog } from './page.js';
import { ask, host, usePluginState } from './store.js';

/** @typedef {import('./agent.js').Place & {t: import('./store.js').Translate, session?: {running?: boolean}}} Props */
/** @typedef {{sessionId: string, title?: string, updatedAt?: string}} Conversation */

/**
 * DSH's own ring shows the last figure that it adds to the token total, so one of the two would be false.
 * @param {Props} props
 */
export function ContextRing(props) {
  const running = Boolean(props.useSessions?.((all) => all.byId[props.sessionId]?.running));
  const { fill } = useAgent({ ...props, session: { running } }, usePluginState());
  if (!fill) return null;
  const percent = Math.min(100, Math.round((100 * fill.used) / fill.size));
  const [used, size] = [fill.used, fill.size].map((count) => count.toLocaleString('en'));
  const label = props.t('context.fill', { percent, used, size });
  const circle = { cx: 8, cy: 8, r: 6, pathLength: 100 };
  return h(
    'svg',
    { className: 'agy-ring', viewBox: '0 0 16 16', role: 'img', 'aria-label': label },
    h('title', null, label),
    h('circle', { ...circle, opacity: 0.25 }),
    h('circle', { ...circle, strokeDasharray: `${percent} 100`, transform: 'rotate(-90 8 8)' }),
  );
}

/** @param {Props} props */
export function TerminalOffer(props) {
  const { t, sessionId, useSessions } = props;
  const { program } = useAgent(props, usePluginState());
  const cwd = useSessions?.((all) => all.byId[sessionId]?.cwd);
  const isBlank = useSessions?.((all) => all.byId[sessionId]?.blank);
  const [isOpen, setOpen] = React.useState(false);
  if (program !== 'cli' || !isBlank || !cwd) return null;
  const onClose = () => setOpen(false);
  return box(
    'agy agy-offer',
    button(t('terminal.offer'), () => setOpen(true), { className: 'agy-pill' }),
    isOpen && h(Dialog, { t, label: t('terminal'), onClose }, h(TerminalList, { t, cwd, onClose })),
  );
}

/** @param {{t: import('./store.js').Translate, cwd: string, onClose: () => void}} props */
function TerminalList({ t, cwd, onClose }) {
  const [list, setList] = React.useState(/** @type {any} */ (undefined));
  const [attempt, setAttempt] = React.useState(/** @type {any} */ ({}));
  React.useEffect(() => void ask('terminalConversations', { cwd }).then(setList), [cwd]);

  /** @param {Conversation} conversation */
  async function pick({ sessionId: session, title }) {
    setAttempt({ isBusy: true });
    const { sessionId, failure } = await ask('importFromTerminal', { cwd, session, title });
    if (failure) return setAttempt({ failure });
    onClose();
    host.service('uiWorkspace')?.openSession(sessionId);
  }
  const row = (/** @type {Conversation} */ it) =>
    h(
      'div',
      { className: 'agy-row agy-apart', key: it.sessionId },
      button(it.title || it.sessionId, () => pick(it), { disabled: attempt.isBusy }),
      it.updatedAt && box('agy-faint', new Date(it.updatedAt).toLocaleString(t('language'))),
    );
  const status = !list || attempt.isBusy ? 'terminal.reading' : 'terminal.none';
  return box(
    'agy-stack',
    h('h2', null, t('terminal')),
    failureNote(t, list?.failure ?? attempt.failure),
    (!list || attempt.isBusy || list.conversations?.length === 0) &&
      h('p', { role: 'status' }, t(status)),
    list?.conversations?.map(row),
  );
}
