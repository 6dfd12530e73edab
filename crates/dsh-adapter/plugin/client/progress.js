// A step on the way to an answer: a download, a start, a sign-in or one of Google's retries.

import React from 'react';

import { CopyButton, Field, PRIMARY, box, form, h, submitButton } from './controls.js';
import { act } from './store.js';

const MEGABYTE = 1e6;
const NEW_TAB = { target: '_blank', rel: 'noreferrer' };

/** @param {{t: import('./store.js').Translate, progress: Record<string, any>}} props */
export function Progress({ t, progress }) {
  const { step, done, total, seconds, detail, link, personal } = progress;
  if (step === 'signIn') return h(SignIn, { t, link, personal, key: link });
  const label = t(`step.${step}`, { seconds });
  const megabytes = { done: Math.floor(done / MEGABYTE), total: Math.ceil(total / MEGABYTE) };
  const amount = done !== undefined && t(total ? 'megabytesOf' : 'megabytes', megabytes);
  return box(
    'agy-stack agy-tight',
    box('agy-row agy-apart', h('span', { role: 'status' }, label), box('agy-faint', amount)),
    total > 0 && h('progress', { 'aria-label': label, value: done, max: total }),
    detail && h('p', { className: 'agy-faint' }, detail),
  );
}

/** @param {import('./store.js').Translate} t */
export function termsNote(t) {
  const link = h('a', { href: 'https://antigravity.google/terms', ...NEW_TAB }, t('terms.link'));
  return h('p', { className: 'agy-terms' }, t('terms'), ' ', link);
}

/** @param {{t: import('./store.js').Translate, link: string, personal: boolean}} props */
function SignIn({ t, link, personal }) {
  const [address, setAddress] = React.useState('');
  const [isRefused, setRefused] = React.useState(false);
  const input = {
    value: address,
    placeholder: 'http://127.0.0.1:…',
    onChange: (/** @type {any} */ event) => setAddress(event.target.value),
  };
  const refusal = isRefused && t('signIn.refused');
  return h(
    'div',
    { role: 'group', 'aria-label': t('signIn.open'), className: 'agy-stack' },
    h('strong', { role: 'status' }, t('step.signIn')),
    personal && termsNote(t),
    box(
      'agy-row',
      h('a', { href: link, ...NEW_TAB, ...PRIMARY }, t('signIn.open')),
      h(CopyButton, { t, label: t('signIn.copy'), text: () => link }),
    ),
    h(
      'details',
      null,
      h('summary', null, t('signIn.elsewhere')),
      form(
        async () => setRefused(Boolean((await act('completeLogin', { address })).failure)),
        h(Field, { label: t('signIn.address'), hint: t('signIn.paste'), refusal, input }),
        box('agy-row', submitButton(t('signIn.finish'))),
      ),
    ),
  );
}
