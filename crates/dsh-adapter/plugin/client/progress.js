// A step on the way to an answer: a download, a start, a sign-in or one of Google's retries.

import React from 'react';

import {
  CopyButton,
  Field,
  NEW_TAB,
  PRIMARY,
  box,
  button,
  failureNote,
  form,
  h,
  submitButton,
  withCode,
  worded,
} from './controls.js';
import { act } from './store.js';

const MEGABYTE = 1e6;
const INSTALL_STEPS = ['awaitingInstall', 'downloading', 'unpacking'];

/** @param {{t: import('./store.js').Translate, progress: Record<string, any>}} props */
export function Progress({ t, progress }) {
  const { step, done, total, seconds, detail, link, what } = progress;
  if (step === 'signIn') return h(SignIn, { t, link, key: link });
  const label = what ? what[t('language')] : t(`step.${step}`, { seconds });
  const megabytes = { done: Math.floor(done / MEGABYTE), total: Math.ceil(total / MEGABYTE) };
  const cancel = button(t('cancel'), () => act('cancel', { task: 'install' }));
  const amount = done !== undefined && t(total ? 'megabytesOf' : 'megabytes', megabytes);
  return box(
    'agy-stack agy-tight',
    box(
      'agy-row agy-apart',
      h('span', { role: 'status' }, withCode(label)),
      box('agy-row', box('agy-faint', amount), INSTALL_STEPS.includes(step) && cancel),
    ),
    total > 0 && h('progress', { 'aria-label': label, value: done, max: total }),
    detail && h('p', { className: 'agy-faint' }, detail),
  );
}

/**
 * Starts a job that ends the work under way, and asks first if there is any.
 * @param {import('./store.js').State} state
 * @param {string} task
 * @param {string} question
 */
export function startIfConfirmed({ isBusy, conversations }, task, question) {
  const hasWork = isBusy || Object.values(conversations).some((it) => it.isAnswering);
  return (!hasWork || confirm(question)) && act('start', { task });
}

/**
 * A job while it runs, or why it failed. What it has achieved shows in the state.
 * @param {{t: import('./store.js').Translate, state: import('./store.js').State, task: string}} props
 */
export function Job({ t, state, task }) {
  const job = state.jobs[task];
  if (!job || job.isDone) return failureNote(t, job?.failure);
  // The page draws a download or a sign-in once, whoever waits for it.
  if (state.progress && job.progress) return null;
  return box(
    'agy-row agy-apart',
    h(Progress, { t, progress: job.progress ?? { step: 'working' } }),
    !INSTALL_STEPS.includes(job.progress?.step) &&
      button(t('cancel'), () => act('cancel', { task })),
  );
}

/** @param {{t: import('./store.js').Translate, link: string}} props */
function SignIn({ t, link }) {
  const [address, setAddress] = React.useState('');
  const [failure, setFailure] = React.useState(
    /** @type {import('./store.js').Failure | null} */ (null),
  );
  const input = {
    value: address,
    placeholder: 'http://127.0.0.1:…',
    onChange: (/** @type {any} */ event) => setAddress(event.target.value),
  };
  const refusal = failure && worded(t, failure);
  return h(
    'div',
    { role: 'group', 'aria-label': t('signIn.open'), className: 'agy-stack' },
    h('strong', { role: 'status' }, t('step.signIn')),
    box(
      'agy-row',
      h('a', { href: link, ...NEW_TAB, ...PRIMARY }, t('signIn.open')),
      h(CopyButton, { t, label: t('signIn.copy'), text: () => link }),
      button(t('cancel'), () => act('cancel', { task: 'login' })),
    ),
    h(
      'details',
      null,
      h('summary', null, t('signIn.elsewhere')),
      form(
        async () => setFailure((await act('completeLogin', { address })).failure ?? null),
        h(Field, { label: t('signIn.address'), hint: t('signIn.paste'), refusal, input }),
        box('agy-row', submitButton(t('signIn.finish'))),
      ),
    ),
  );
}
