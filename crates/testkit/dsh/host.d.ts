// What DSH supplies to these plugins at run time.

declare module '@deepseek-ai/dsh-tools' {
  export function defineTool(options: object): object;
}
