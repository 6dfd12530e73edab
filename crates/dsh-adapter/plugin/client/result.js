// The result of `/antigravity`, which is plain text with a fact on each line.

import { CopyButton, box, h, withCode } from './controls.js';

/** @typedef {import('./store.js').Translate} Translate */

/** Doctor's rows and the report are laid out by their spaces. */
const LAID_OUT = /^```|^(ok|note|FAILED|正常|提示|失败) {1,5}\S.* ms /m;

/** @param {{t: Translate, kind: string, text: string}} props */
export function Result({ t, kind, text }) {
  if (kind === 'error') return h('p', { className: 'agy-bad' }, withCode(text));
  if (LAID_OUT.test(text)) {
    const copy = h(CopyButton, { t, label: t('copy'), text: () => text });
    return box('agy-stack', h('pre', { tabIndex: 0 }, text), box('agy-row', copy));
  }
  const line = (/** @type {string} */ words) => {
    const [, indent, label, rest] =
      /^( *)(?:- )?([^:.]*(?:\.\d[^:.]*)*: )?(.*)$/s.exec(words) ?? [];
    const name = label && h('span', { className: 'agy-faint' }, label);
    return h('p', { style: { paddingLeft: `${indent.length / 2}em` } }, name, withCode(rest));
  };
  return box('', ...text.split('\n').filter(Boolean).map(line));
}

/** @param {{t: Translate, node: {outcome?: {kind: string, text?: string}}}} props */
export function CommandView({ t, node: { outcome } }) {
  return h(
    'div',
    { role: 'group', 'aria-label': '/antigravity', className: 'agy agy-card agy-tight' },
    h('code', { className: 'agy-faint' }, '/antigravity'),
    outcome ? h(Result, { t, kind: outcome.kind, text: outcome.text ?? '' }) : t('step.working'),
  );
}
