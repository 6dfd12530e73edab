// Choosing one of Google's four kinds of account, and signing in and out.

import React from 'react';
import { AgentOffer } from './agent.js';
import { NEW_TAB, PRIMARY, box, button, card, form, h, submitButton, worded } from './controls.js';
import { edit, refuse, saveDraft, useDraft, useFields } from './fields.js';
import { Job, startIfConfirmed } from './progress.js';
import { act } from './store.js';

/** @typedef {{t: import('./store.js').Translate, state: import('./store.js').State}} Props */

const PERSONAL = 'oauth-personal';
/** @type {Record<string, {key?: string, keysPage?: string, takesProject?: boolean}>} */
const METHODS = {
  [PERSONAL]: {},
  'oauth-business': { takesProject: true },
  'gemini-api-key': { key: 'GEMINI_API_KEY', keysPage: 'https://aistudio.google.com/apikey' },
  'agent-platform': {
    key: 'GOOGLE_API_KEY',
    keysPage: 'https://console.cloud.google.com/apis/credentials',
    takesProject: true,
  },
};

/** @param {import('./store.js').State} state */
export function usesABrowser({ auth }) {
  return Boolean(auth) && !METHODS[auth].key;
}

/** @param {Props} props */
export function accountSummary({ t, state: { auth, keys, hasProject, isSignedIn, isRefused } }) {
  if (!auth) return t('status.noAccount');
  const [method, { key, takesProject }] = [t(`auth.${auth}`), METHODS[auth]];
  if (isRefused) return t('status.refused', { method });
  if (!key) return isSignedIn ? t('status.signedIn', { method }) : t('status.signedOut');
  if (keys[key]) return t('status.hasKey', { method });
  return t(takesProject && hasProject ? 'status.hasProject' : 'status.noKey', { method });
}

/**
 * Returns how to save the draft. It refuses a new account that lacks its key or its project, since
 * a waiting turn would go on and fail.
 * @param {import('./store.js').State} state
 */
export function useSave(state) {
  const { typed } = useDraft();
  return () => {
    const { key, takesProject } = METHODS[String(typed.auth)] ?? {};
    const hasKey = key && (typed.apiKey || state.keys[key]);
    const lacking = ['gcpProject', 'gcpLocation'].filter(
      (name) => !state.hasProject && !String(typed[name] ?? state.values[name]).trim(),
    );
    const needed = hasKey ? [] : takesProject ? lacking : key ? ['apiKey'] : [];
    if (needed.length === 0) return saveDraft();
    return refuse(Object.fromEntries(needed.map((name) => [name, 'needed'])));
  };
}

/**
 * The four kinds, and the fields of the one that is picked.
 * @param {Props} props
 */
function AccountFields({ t, state }) {
  const fields = useFields(t, state);
  const { typed } = useDraft();
  const picked = String(typed.auth ?? state.auth);
  const { key, keysPage, takesProject } = METHODS[picked] ?? {};
  const group = React.useId();

  function pick(/** @type {string} */ id) {
    edit('apiKey', undefined);
    edit('auth', id === state.auth && !state.wrong.auth ? undefined : id);
  }
  const choice = (/** @type {string} */ id) =>
    h(
      'label',
      { className: 'agy-choice' },
      h('input', { type: 'radio', name: group, checked: id === picked, onChange: () => pick(id) }),
      h('span', null, t(`auth.${id}`)),
      h('span', { className: 'agy-faint' }, t(`auth.${id}.hint`)),
    );
  const choices = { role: 'radiogroup', 'aria-label': t('account'), className: 'agy-choices' };
  const keyHint =
    key &&
    h(
      React.Fragment,
      null,
      t(`key.${state.keys[key] ?? 'none'}`, { name: key }),
      ' ',
      h('a', { href: keysPage, ...NEW_TAB }, t('key.get')),
    );
  const onChange = (/** @type {any} */ { target }) => edit('apiKey', target.value || undefined);
  const refusal = fields.refusalOf('auth');
  return box(
    'agy-stack',
    h('div', choices, ...Object.keys(METHODS).map(choice)),
    refusal && h('p', { role: 'alert', className: 'agy-bad' }, refusal),
    key && fields.field('apiKey', { type: 'password', onChange }, keyHint),
    takesProject && box('agy-pair', fields.field('gcpProject'), fields.field('gcpLocation')),
  );
}

/**
 * The second yes, which is offered only below what Google has said.
 * @param {Props} props
 */
function PersonalUse({ t, state }) {
  const { typed } = useDraft();
  if (state.auth !== PERSONAL || 'auth' in typed) return null;
  const isAllowed = state.values.personalAsProvider === true;
  const terms = h('a', { href: 'https://antigravity.google/terms', ...NEW_TAB }, t('terms.link'));
  const toggle = () => act('save', { fields: { personalAsProvider: !isAllowed } });
  return box(
    'agy-stack',
    h('p', { className: 'agy-terms' }, t('terms'), ' ', terms),
    box('agy-row', button(t(isAllowed ? 'terms.withdraw' : 'terms.accept'), toggle)),
  );
}

/**
 * What stands above the composer until it is answered. A turn that waits then goes on.
 * @param {Props & {sessionId: string}} props
 */
export function AccountQuestion({ t, state, sessionId }) {
  const { typed, outcome } = useDraft();
  return form(
    useSave(state),
    h('strong', null, t('question')),
    h(AccountFields, { t, state }),
    'auth' in typed && box('agy-row', submitButton(t('question.answer'), PRIMARY)),
    outcome === 'unsaved' && h('p', { role: 'alert', className: 'agy-bad' }, t('unsaved')),
    !('auth' in typed) && h(AgentOffer, { t, state, sessionId }),
    h(PersonalUse, { t, state }),
  );
}

/** @param {Props} props */
export function Account({ t, state }) {
  const { typed } = useDraft();
  const { auth, jobs, keys, progress, isSignedIn, isRefused, maySignOut } = state;
  const key = METHODS[auth]?.key ?? '';
  const isSigningIn = progress?.step === 'signIn' || jobs.login?.isDone === false;
  const canSignIn = usesABrowser(state) && !isSignedIn && !isSigningIn;
  const isOwnSignIn = usesABrowser(state) && (isSignedIn || isRefused);
  const removeKey = () =>
    keys[key] === 'saved'
      ? act('save', { fields: { apiKey: null } })
      : act('removeCredential', { name: key });
  const signOut = () => startIfConfirmed(state, 'logout', t('signOut.confirm'));
  const actions = box(
    'agy-row',
    canSignIn && button(t('signIn'), () => act('start', { task: 'login' }), PRIMARY),
    maySignOut && button(t(isOwnSignIn ? 'signOut' : 'signOut.other'), signOut),
    ['saved', 'dsh'].includes(keys[key]) && button(t('key.remove'), removeKey),
  );
  return card(
    t('account'),
    form(useSave(state), h(AccountFields, { t, state })),
    state.defaultsNotice && h('p', { className: 'agy-faint' }, worded(t, state.defaultsNotice)),
    h(PersonalUse, { t, state }),
    isSignedIn && usesABrowser(state) && h('p', { className: 'agy-faint' }, t('account.unnamed')),
    !('auth' in typed) && actions,
    h(Job, { t, state, task: 'login' }),
    h(Job, { t, state, task: 'logout' }),
  );
}
