// Finding out what is wrong: the proxy's test, doctor, check and the report.

import React from 'react';

import { CopyButton, box, button, card, failureNote, form, h, worded } from './controls.js';
import { useFields } from './fields.js';
import { Job } from './progress.js';
import { act, ask } from './store.js';

/** @typedef {{t: import('./store.js').Translate, state: import('./store.js').State}} Props */

/** @param {Props & {onSave: () => unknown}} props */
export function Network({ t, state, onSave }) {
  const fields = useFields(t, state);
  const [test, setTest] = React.useState(/** @type {Record<string, any> | null} */ (null));
  const proxy = String(fields.valueOf('proxy'));
  async function runTest() {
    setTest({ proxy });
    setTest({ proxy, ...(await ask('testProxy', { proxy })) });
  }

  const found =
    test?.found && h('p', { role: 'status', className: 'agy-good' }, worded(t, test.found));
  const outcome =
    found || failureNote(t, test?.failure) || h('p', { role: 'status' }, t('proxy.testing'));
  return card(
    t('network'),
    form(
      onSave,
      fields.field('proxy', { placeholder: 'http://127.0.0.1:7890' }),
      test?.proxy === proxy && outcome,
      fields.field('downloadUrl'),
      fields.field('webSearch'),
      box('agy-row', button(t('proxy.test'), runTest)),
    ),
  );
}

/** @param {Props} props */
export function Diagnosis({ t, state }) {
  const start = (/** @type {string} */ task) =>
    button(t(task), () => act('start', { task }), { disabled: state.jobs[task]?.isDone === false });
  const row = (/** @type {Record<string, any>} */ { step, verdict, detail, zh }) =>
    h(
      'li',
      null,
      box(`agy-${verdict}`, t(`verdict.${verdict}`)),
      box('', worded(t, { en: step, zh: zh.step })),
      box(verdict === 'failed' ? '' : 'agy-faint', worded(t, { en: detail, zh: zh.detail })),
    );
  async function report() {
    const reply = await ask('report');
    return reply.report ?? reply.failure.message;
  }
  /** @param {string} task */
  function findings(task) {
    /** @type {{checks?: Record<string, any>[], isDone?: boolean, failure?: object}} */
    const { checks = [], isDone, failure } = state.jobs[task] ?? {};
    const verdict = checks.some((check) => check.verdict === 'failed') ? 'failed' : 'ok';
    return h(
      React.Fragment,
      null,
      checks.length > 0 && h('ul', { className: 'agy-checks' }, ...checks.map(row)),
      isDone && !failure && h('p', { role: 'status' }, t(`${task}.${verdict}`)),
      h(Job, { t, state, task }),
    );
  }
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
    findings('doctor'),
    findings('check'),
  );
}
