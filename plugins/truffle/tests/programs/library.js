// Callbacks and errors from deep inside a Markdown parser, as written and minified.
for (const file of ['lib/marked.umd.js', 'marked.min.js']) {
  load({ name: file, script: Scripts.resource(`META-INF/resources/webjars/marked/15.0.12/${file}`) });
  let count = 0;
  const visit = () => {
    Scripts.note(mark(`${file} ${++count}`));
    return false;
  };
  const parser = new globalThis.marked.Marked({
    renderer: { codespan: visit, link: visit },
    tokenizer: { codespan: visit },
    walkTokens: (token) => token.type === 'codespan' && visit(),
  });
  parser.parse('> 1. **bold *and `code`***\n>    - [a `link`](x)\n\n| `cell` |\n|---|\n| 1 |');
  attempt(() => parser.parse(7));
  attempt(() => globalThis.marked.parser([{ type: 'blockquote', tokens: [{ type: 'list' }] }]));
}
