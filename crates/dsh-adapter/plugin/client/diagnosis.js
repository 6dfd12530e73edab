// Finding out what is wrong: the proxy's test, doctor, check and the report.

import React from 'react';

import {
  CopyButton,
  box,
  button,
  card,
  form,
  h,
  submitButton,
  textIfAny,
  withCode,
} from './controls.js';
import { useFields } from './fields.js';
import { act, ask } from './store.js';

/** @typedef {{t: import('./store.js').Translate, state: import('./store.js').State}} Props */

const OPEN_WAYS = ['direct', 'throughProxy', 'proxyListens'];

/** @param {Props} props */
export function Network({ t, state }) {
  const fields = useFields(t, state.defaults);
  const [test, setTest] = React.useState(/** @type {Record<string, any> | null} */ (null));
  const proxy = String(fields.valueOf('proxy'));
  async function runTest() {
    setTest({ proxy, reach: 'testing' });
    const { failure, ...outcome } = await ask('testProxy', { proxy });
    setTest({ proxy, reach: failure?.code === 'OFFLINE' ? 'offline' : 'unusable', ...outcome });
  }
  const isTesting = test?.reach === 'testing';
  const className = isTesting ? '' : OPEN_WAYS.includes(test?.reach) ? 'agy-good' : 'agy-bad';
  return card(
    t('network'),
    form(
      fields.save,
      fields.field('proxy', { placeholder: 'http://127.0.0.1:7890' }),
      test?.proxy === proxy &&
        h('p', { role: 'status', className }, t(`reach.${test.reach}`, test)),
      fields.field('downloadUrl'),
      fields.field('webSearch'),
      box('agy-row', submitButton(t('save')), button(t('proxy.test'), runTest), fields.status),
    ),
  );
}

/** @param {Props & {job: unknown}} props */
export function Diagnosis({ t, state, job }) {
  const disabled = Boolean(state.failure) || state.job?.isDone === false;
  const start = (/** @type {string} */ task) =>
    button(t(task), () => act('start', { task }), { disabled });
  const row = (/** @type {Record<string, any>} */ { step, verdict, code, detail }) =>
    h(
      'li',
      null,
      box(`agy-${verdict}`, t(`verdict.${verdict}`)),
      box('', textIfAny(t, `checked.${step}`) ?? step),
      box(
        'agy-faint',
        code && h('p', { className: 'agy-bad' }, textIfAny(t, `cure.${code}`)),
        withCode(detail),
      ),
    );
  async function report() {
    const reply = await ask('report');
    return reply.report ?? reply.failure.message;
  }
  const checks = state.job?.checks ?? [];
  return card(
    t('diagnosis'),
    h(
      'p',
      { className: 'agy-faint' },
      t('diagnosis.hint', { calls: state.checkModelCalls ?? '…' }),
    ),
    box(
      'agy-row',
      start('doctor'),
      start('check'),
      h(CopyButton, { t, label: t('report'), text: report }),
    ),
    checks.length > 0 && h('ul', { className: 'agy-checks' }, ...checks.map(row)),
    job,
  );
}
