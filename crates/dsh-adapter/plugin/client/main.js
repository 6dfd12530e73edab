// The browser half as DSH loads it. A throw in `apply`, or a service in `inject` that the host
// lacks, would replace DSH's whole page with an error.

/// <reference lib="dom" />

import { ApprovalPanel, GrantsPill, selectApproval } from './approval.js';
import { CallView } from './call.js';
import { Dock, QuotaPill } from './composer.js';
import { ContextRing, TerminalOffer } from './daily.js';
import { warnOfUnsavedEdits } from './fields.js';
import { ENGLISH } from './en.js';
import { ProviderCard, SettingsPage } from './page.js';
import { CommandView } from './result.js';
import { host, refreshIfSeen } from './store.js';
import { STYLE } from './style.js';
import { CHINESE } from './zh.js';

const ROW = 'llm-antigravity-acp';
const TEXTS = 'antigravity';

export const inject = ['slots', 'locale'];

/** @param {() => unknown} part */
function ifTheHostAllows(part) {
  try {
    return part();
  } catch (error) {
    console.warn('dsh-antigravity-acp: a part of its page is left out', error);
    return undefined;
  }
}

function joinDocument() {
  const style = Object.assign(document.createElement('style'), { textContent: STYLE });
  document.head.append(style);
  document.addEventListener('visibilitychange', refreshIfSeen);
  window.addEventListener('beforeunload', warnOfUnsavedEdits);
  return () => {
    window.removeEventListener('beforeunload', warnOfUnsavedEdits);
    style.remove();
    document.removeEventListener('visibilitychange', refreshIfSeen);
  };
}

/** @param {any} ctx */
export function apply(ctx) {
  /**
   * @param {string} name
   * @param {object} place
   * @param {unknown} component
   */
  const fill = (name, place, component) =>
    ifTheHostAllows(() =>
      ctx.slots.inject(name, () =>
        ctx.slots.register({ name, locale: TEXTS, ...place }, component),
      ),
    );

  ifTheHostAllows(() => {
    ctx.effect(() => ctx.locale.register(TEXTS, { en: ENGLISH, zh: CHINESE }));
    ctx.effect(joinDocument);
    ctx.on('locale/change', refreshIfSeen);
  });
  // A service works in its caller's scope, and only the root's has all that it may need.
  host.service = (name) => (ctx.root ?? ctx).get(name);

  host.language = () => String(ifTheHostAllows(() => ctx.locale.bind(TEXTS)('language')));
  const label = () => ctx.locale.bind(TEXTS)('menu');
  fill('settings.section', { id: TEXTS, order: 11, label }, SettingsPage);
  fill('settings.models.provider-card', { key: ROW }, ProviderCard);
  fill('plugins.bundle.config', { key: 'dsh-antigravity-acp' }, SettingsPage);
  fill('conversation.input.dock', { id: TEXTS, order: 5 }, Dock);
  fill('conversation.input.right', { id: TEXTS, order: 0 }, QuotaPill);
  fill('conversation.input.right', { id: `${TEXTS}-grants`, order: -1 }, GrantsPill);
  // DSH's own panel has priority 1, and the lower is asked first.
  fill('conversation.composer', { priority: 0, select: selectApproval }, ApprovalPanel);
  fill('conversation.input.right', { id: 'antigravity-context', order: 1 }, ContextRing);
  fill('conversation.input.dock', { id: 'antigravity-terminal', order: 6 }, TerminalOffer);
  fill('conversation.chat.commandview', { key: 'antigravity' }, CommandView);
  fill('tool.call.toolview', { key: 'antigravity' }, CallView);
}
