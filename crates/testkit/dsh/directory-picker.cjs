// Preloaded into DSH's PyPI build, whose web profile imports a package that it can't resolve.
const { registerHooks } = require('node:module');

const NAME = '@deepseek-ai/dsh-host-directory-picker';
const BUNDLE = 'file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules';
const NESTED = `${BUNDLE}/${NAME}-browse/node_modules/${NAME}/lib/index.js`;

// Commands that DSH runs inherit NODE_OPTIONS, and may use a Node that has no hooks.
registerHooks?.({
  resolve(specifier, context, next) {
    try {
      return next(specifier, context);
    } catch (error) {
      if (specifier !== NAME) throw error;
      return { url: NESTED, shortCircuit: true };
    }
  },
});
