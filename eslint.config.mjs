import { createRequire } from 'node:module';

// `cargo xtask lint` installs the tools under target/, where a plain import would not look.
const tool = createRequire(new URL('target/tools/node/', import.meta.url));
const globals = tool('globals');

export default [
  { ignores: ['target/'] },
  tool('@eslint/js').configs.recommended,
  { languageOptions: { globals: globals.nodeBuiltin } },
  { files: ['**/*.cjs'], languageOptions: { globals: globals.node } },
  {
    files: ['crates/dsh-adapter/plugin/client/*.js'],
    languageOptions: { globals: globals.browser },
  },
];
