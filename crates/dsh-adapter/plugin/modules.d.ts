// The modules that DSH supplies at run time, as far as the shim uses them.

declare module '@deepseek-ai/dsh-llm' {
  export class LlmAdapter {}
  export const HarnessError: (new (message: string, code: string) => Error) | undefined;
  export const createUserMessage: ((message: object) => object) | undefined;
  export const APP_IDENTITY: { version: string } | undefined;
}

declare module '@deepseek-ai/dsh-app-boot' {
  interface Profile {
    layers: { packageName: string }[];
  }
  export function loadProfileDirectory(program: string, folder: string, anchor: string): Profile;
  export function readProfilePatches(program: string, context: object, profile: Profile): object[];
  export function composeEntries(patches: object[][]): { id: string; config?: any }[];
}

declare module '@deepseek-ai/schemastery' {
  interface Schema {
    '~standard': { validate(value: unknown): { value?: object } };
    /** Absent before DSH 0.2. */
    volatile?(): Schema;
  }
  const z: { any(): Schema; object(fields: Record<string, Schema>): Schema };
  export default z;
}

declare module 'react' {
  const React: {
    Fragment: unknown;
    createElement(type: unknown, props?: object | null, ...children: unknown[]): unknown;
    useEffect(effect: () => void | (() => void), dependencies?: unknown[]): void;
    useId(): string;
    useRef<T>(initial: T): { current: T };
    useState<T>(initial: T): [T, (next: T | ((current: T) => T)) => void];
    useSyncExternalStore<T>(subscribe: (listener: () => void) => () => void, read: () => T): T;
  };
  export default React;
}
