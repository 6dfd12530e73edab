// Signing in and out, by each of Google's four methods.

import React from 'react';

import { Field, PRIMARY, box, button, card, form, h, submitButton } from './controls.js';
import { useFields } from './fields.js';
import { termsNote } from './progress.js';
import { act, refresh, services } from './store.js';

/** @type {Record<string, {key?: string, needsProject?: boolean}>} */
const METHODS = {
  'oauth-personal': {},
  'oauth-business': { needsProject: true },
  'gemini-api-key': { key: 'GEMINI_API_KEY' },
  'agent-platform': { key: 'GOOGLE_API_KEY', needsProject: true },
};

/**
 * A key in DSH's credentials, which tell whether they hold one and never what it is.
 * @param {import('./store.js').Translate} t
 * @param {string | undefined} name
 */
function useKey(t, name) {
  const [typed, setTyped] = React.useState('');
  const [refusal, setRefusal] = React.useState('');
  // By name, since a reply may come after another method was chosen.
  const [described, setDescribed] = React.useState(/** @type {Record<string, any>} */ ({}));
  const stored = (name && described[name]) || { configured: false, writable: false };
  async function look() {
    const reply = name && (await services.credentials?.describe([name]));
    setDescribed((known) => ({ ...known, ...reply?.value }));
  }
  React.useEffect(() => {
    setTyped('');
    setRefusal('');
    void look();
  }, [name]);

  /** @param {Promise<{ok: boolean}> | undefined} writing */
  async function write(writing) {
    const isStored = Boolean((await writing?.catch(() => undefined))?.ok);
    setRefusal(isStored ? '' : t('key.unsaved', { name }));
    if (isStored) await Promise.all([look(), refresh()]);
    return isStored;
  }

  /** @param {boolean} isRequired */
  async function save(isRequired) {
    const key = typed.trim();
    if (!name || (!key && (stored.configured || !isRequired))) return true;
    if (!/^[!-~]+$/.test(key)) {
      setRefusal(t('key.refused'));
      return false;
    }
    const isStored = await write(services.credentials?.set(name, key));
    if (isStored) setTyped((now) => (now === typed ? '' : now));
    return isStored;
  }

  const isRemovable = stored.configured && stored.writable;
  const source = !stored.configured ? 'key.none' : isRemovable ? 'key.stored' : 'key.inherited';
  const onChange = (/** @type {any} */ event) => setTyped(event.target.value);
  const input = { type: 'password', value: typed, onChange };
  return {
    field: name && h(Field, { label: t('key'), hint: t(source, { name }), refusal, input }),
    removal: isRemovable && button(t('key.remove'), () => write(services.credentials.unset(name))),
    save,
  };
}

/**
 * @param {{t: import('./store.js').Translate, state: import('./store.js').State, job: unknown}} props
 */
export function Account({ t, state, job }) {
  const fields = useFields(t, state.defaults);
  const typedAuth = String(fields.valueOf('auth')).trim().toLowerCase();
  const auth = typedAuth in METHODS ? typedAuth : '';
  const method = METHODS[auth] ?? {};
  const key = useKey(t, method.key);
  const group = React.useId();
  const isSignedIn = state.isSignedIn && state.auth === auth && !method.key;

  async function signIn() {
    if ((await key.save(!method.needsProject)) && (await fields.save()))
      await act('start', { task: 'login' });
  }
  const choice = (/** @type {string} */ id) =>
    h(
      'label',
      { className: 'agy-choice' },
      h('input', {
        type: 'radio',
        name: group,
        checked: id === auth,
        onChange: () => fields.change('auth', id),
      }),
      h('span', null, t(`auth.${id}`)),
      h('span', { className: 'agy-faint' }, t(`auth.${id}.hint`)),
    );
  const choices = { role: 'radiogroup', 'aria-label': t('account'), className: 'agy-choices' };
  // A turn's own sign-in is drawn under Status, with the terms and the link.
  const isSigningIn =
    (state.job?.task === 'login' && !state.job.isDone) || state.progress?.personal;
  const isPending = isSigningIn && state.auth === auth && !method.key;
  const canSubmit = !isPending && (!isSignedIn || method.needsProject);
  return card(
    t('account'),
    form(
      signIn,
      h('div', choices, ...Object.keys(METHODS).map(choice)),
      auth === 'oauth-personal' && !isSignedIn && !isSigningIn && termsNote(t),
      key.field,
      method.needsProject &&
        box('agy-pair', fields.field('gcpProject'), fields.field('gcpLocation')),
      isSignedIn && h('p', { className: 'agy-faint' }, t('account.unnamed')),
      box(
        'agy-row',
        canSubmit && submitButton(t(method.key || isSignedIn ? 'save' : 'signIn'), PRIMARY),
        isSignedIn && button(t('signOut'), () => act('start', { task: 'logout' })),
        key.removal,
        fields.status,
      ),
    ),
    job,
  );
}
