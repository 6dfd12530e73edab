// The card of an action that DSH has no card for, such as a subagent or an MCP tool. DSH's own
// would show its arguments as JSON.

import React from 'react';

import { box, h } from './controls.js';

/** @typedef {{argsRaw?: string, call?: {argsRaw: string}, content?: {text?: string}[], isError?: boolean}} Block */

/** @param {{block: Block}} props */
export function CallView({ block }) {
  const [isOpen, setOpen] = React.useState(false);
  const { description, command } = JSON.parse(block.call?.argsRaw || block.argsRaw || '{}');
  const result = (block.content ?? []).map(({ text }) => text ?? '').join('');
  // An error names the action too.
  const title = block.isError ? result.split('\n')[0] : description;
  const className = block.isError ? 'agy-bad' : 'agy-faint';
  // A subagent's result repeats its task, for a host that shows only that.
  const texts = (result.startsWith(command) ? [result] : [command, result]).filter(Boolean);
  if (texts.length === 0) return box('agy agy-call', box(className, title));
  const onClick = () => setOpen(!isOpen);
  return box(
    'agy agy-call',
    h('button', { type: 'button', className, 'aria-expanded': isOpen, onClick }, title),
    isOpen && box('agy-card', ...texts.map((text) => h('pre', { tabIndex: 0 }, text))),
  );
}
