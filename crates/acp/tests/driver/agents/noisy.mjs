// Prints megabytes beside the protocol, and exits once all of it is written.
// Usage: noisy.mjs <number of stderr lines>
const long = '中'.repeat(1_000_000);

console.log('not JSON');
console.log(long);
console.log(JSON.stringify({ jsonrpc: '2.0', method: 'session/update', params: {} }));

for (let index = 0; index < Number(process.argv[2]); index++) {
  process.stderr.write(`${String(index).padStart(100)}\r\n`);
}
process.stderr.write(`${long}\n`);
process.stderr.write(Buffer.from('bad \xff\n', 'latin1'));
process.stderr.write('last words');
