// Agent mode on the page: which conversations are in it, and the user's own CLI.
import React from 'react';

import { PRIMARY, box, button, card, failureNote, form, h, withCode, worded } from './controls.js';
import { useFields } from './fields.js';
import { Quota } from './quota.js';
import { act, ask } from './store.js';

/** @typedef {{t: import('./store.js').Translate, state: import('./store.js').State}} Props */
/** @typedef {{sessionId: string, useSessions?: (select: (all: any) => unknown) => unknown}} Place */

/** A note's cause can pass at any time, as when an MCP server connects. */
const NOTES_POLL_MS = 3000;

/**
 * The program that a conversation's agent runs on, and what the person should know of that
 * conversation. In DSH's other modes there is no program.
 * @param {Place & {session?: {running?: boolean}}} place
 * @param {import('./store.js').State | undefined} state
 * @param {boolean} [showsNotes]
 * @returns {{program?: 'server' | 'cli', notes: {en: string, zh: string}[], fill?: {used: number, size: number}}}
 */
export function useAgent({ sessionId, useSessions, session }, state, showsNotes) {
  const preset = useSessions?.((all) => all.byId[sessionId]?.projectionValues?.agentPreset);
  const isBranch = Boolean(useSessions?.((all) => all.byId[sessionId]?.parentId));
  const forNewOnes = state?.cli?.isChosen ? 'cli' : 'server';
  const key = preset === 'antigravity' && `${sessionId} ${forNewOnes}`;
  const [known, setKnown] = React.useState(/** @type {Record<string, any>} */ ({}));
  const cwd = useSessions?.((all) => all.byId[sessionId]?.cwd);
  const hasNotes = Boolean(showsNotes && key && known[key]?.notes?.length);
  const load = (/** @type {object} */ details = {}) =>
    void ask('program', { sessionId, isBranch, ...details }).then((it) =>
      setKnown({ [String(key)]: it }),
    );
  React.useEffect(() => {
    if (key) load();
  }, [key, sessionId, isBranch, session?.running]);
  React.useEffect(() => {
    if (!hasNotes) return undefined;
    const timer = setInterval(() => document.hidden || load({ cwd }), NOTES_POLL_MS);
    return () => clearInterval(timer);
  }, [hasNotes, key, cwd, isBranch]);
  return key ? { program: forNewOnes, notes: [], ...known[key] } : { notes: [] };
}

/**
 * The ways into agent mode that the account question offers.
 * @param {Props & {sessionId: string}} props
 */
export function AgentOffer({ t, state: { cli, question, hasAgentMode }, sessionId }) {
  const isAllowed = cli?.isChosen ? !cli.problem : question === 'personalUse';
  const isOffered = cli?.version && !cli.isChosen;
  const problem = cli?.problem && h('p', { className: 'agy-note' }, worded(t, cli.problem));
  if (!hasAgentMode) return null;
  if (!isAllowed && !isOffered) return problem ?? null;
  const adopt = () => act('useAgent', { sessionId });
  async function adoptOnCli() {
    if ((await ask('save', { fields: { agentCommand: cli.path } })).isSaved) await adopt();
  }
  // As children of the question's form, the buttons stay in view on a small screen.
  return h(
    React.Fragment,
    null,
    h('p', null, t(isAllowed ? 'agent.offer' : 'cli.offer')),
    box(
      'agy-row agy-offer',
      isAllowed && button(t('agent.use'), adopt, PRIMARY),
      isOffered && button(t('cli.use', cli), adoptOnCli, isAllowed ? {} : PRIMARY),
    ),
    problem,
  );
}

/** @param {{t: import('./store.js').Translate}} props */
function Confinement({ t }) {
  const [found, setFound] = React.useState(/** @type {Record<string, any>} */ ({}));
  React.useEffect(() => void ask('confinement').then(setFound), []);
  const className = found.isConfined ? '' : 'agy-note';
  return found.words ? h('p', { className }, worded(t, found.words)) : null;
}

/** @param {Props & {onSave: () => unknown}} props */
export function AgentCard({ t, state, onSave }) {
  const fields = useFields(t, state);
  const { cli } = state;
  const choose = (/** @type {string | null} */ agentCommand) => () =>
    act('save', { fields: { agentCommand } });
  return card(
    t('agent'),
    h('p', { className: 'agy-faint' }, t('agent.about')),
    h(Confinement, { t, key: cli?.isChosen }),
    cli?.problem && failureNote(t, cli.problem),
    cli?.version &&
      box(
        'agy-row agy-apart',
        h('span', { title: cli.path }, withCode(t(cli.isChosen ? 'cli.chosen' : 'cli.found', cli))),
        cli.isChosen
          ? button(t('cli.stop'), choose(null))
          : button(t('cli.use', cli), choose(cli.path)),
      ),
    form(onSave, fields.field('agentCommand')),
    cli?.isChosen && cli.version && h(Quota, { t, state, program: 'cli' }),
  );
}
