// The package as an application outside the checkout meets it.
const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const { readFileSync, renameSync } = require('node:fs')
const { join } = require('node:path')
const { test } = require('node:test')
const { buildSync } = require('esbuild')
const { hostPlatform } = require('../dist/platform.js')
const { createApplication, ROOT } = require('./support.js')

const PREBUILDS = 'node_modules/stickyrack/node/prebuilds'

for (const entry of [
  'stickyrack',
  'stickyrack/kafkajs',
  'stickyrack/metrics',
  'stickyrack/platformatic',
]) {
  test(`import and require give the same named exports of ${entry}`, async () => {
    const [imported, required] = [await import(entry), require(entry)]
    assert.notEqual(Object.keys(required).length, 0)
    for (const name of Object.keys(required)) assert.equal(imported[name], required[name], name)
  })
}

test('the types accept right calls and refuse wrong ones, in both module systems', (t) => {
  const application = createApplication(t)
  application.copy('node_modules/kafkajs/types')
  application.copy('node_modules/kafkajs/package.json')
  const source = `
    import type { Consumer } from 'kafkajs'
    import { Assignor, assign, StickyrackError } from 'stickyrack'
    import { attach } from 'stickyrack/kafkajs'
    declare const consumer: Consumer
    const group = { topics: { t: [['a', null]], u: 2 }, members: [{ id: 'm', topics: ['t'] }] }
    export const partitions: number[] = assign(group, { locality: 'leader' }).target.m.t
    export const bytes: Buffer = new Assignor().subscription({ topics: ['t'] })
    export const total: number = attach(consumer, { groupInstanceId: 'p' }).stats()['rebalance-total']
    export const retired: Promise<void> = attach(consumer).retire()
    // @ts-expect-error
    assign(group, { strategy: 'stiky' })
    // @ts-expect-error
    attach(consumer, { weight: '1' })
    // @ts-expect-error
    export const isTypo = (error: StickyrackError) => error.code === 'invalid'
  `
  const files = ['use.cts', 'use.mts']
  for (const file of files) application.write(file, source)
  const flags = '--noEmit --strict --skipLibCheck --module node16 --types node --typeRoots'
  const { status, stdout } = spawnSync(
    join(ROOT, 'node_modules/.bin/tsc'),
    [...flags.split(' '), join(ROOT, 'node_modules/@types'), ...files],
    { cwd: application.folder, encoding: 'utf8' },
  )
  assert.deepEqual([stdout, status], ['', 0])
})

test('a platform with no addon is told what to do', (t) => {
  const application = createApplication(t)
  const prebuilds = join(application.folder, PREBUILDS)
  renameSync(join(prebuilds, hostPlatform()), join(prebuilds, 'plan9-mips'))
  assert.match(application.failure('require("stickyrack")'), /no addon.*plan9-mips.*install Rust/)
})

for (const format of ['cjs', 'esm']) {
  test(`a bundle in ${format} format is told to mark the package external, and then runs`, (t) => {
    const application = createApplication(t)
    const outfile = join(application.folder, format === 'cjs' ? 'out/app.cjs' : 'out/app.mjs')
    const bundleAndRun = (entry, external) => {
      const stdin = { contents: `import '${entry}'`, resolveDir: application.folder }
      buildSync({ stdin, outfile, format, external, bundle: true, platform: 'node' })
      return spawnSync(process.execPath, [outfile], { encoding: 'utf8' })
    }
    const clients = ['kafkajs', '@platformatic/kafka']
    for (const entry of ['', '/coordinator', '/kafkajs', '/metrics', '/platformatic']) {
      const { stderr } = bundleAndRun(`stickyrack${entry}`, clients)
      assert.match(
        stderr,
        /^StickyrackError: .*inlined by a bundler.*Mark stickyrack .* as external/m,
      )
      assert.doesNotMatch(stderr, /Rust/)
    }
    const { status, stderr } = bundleAndRun('stickyrack/kafkajs', [...clients, 'stickyrack'])
    assert.deepEqual([status, stderr], [0, ''])
  })
}

test('a damaged addon is named', (t) => {
  const application = createApplication(t)
  application.write(join(PREBUILDS, hostPlatform(), 'stickyrack.node'), 'damaged')
  assert.match(application.failure('require("stickyrack")'), /cannot load .*stickyrack\.node/)
})

test('an addon of another version is refused', (t) => {
  const application = createApplication(t)
  const manifest = { ...require('stickyrack/package.json'), version: '9.9.9' }
  application.write('node_modules/stickyrack/package.json', JSON.stringify(manifest))
  assert.match(application.failure('require("stickyrack")'), /package is 9\.9\.9\. Install/)
})

const page = readFileSync(join(ROOT, 'docs/node.md'), 'utf8')
for (const [index, [, code]] of [...page.matchAll(/^```js\n(.*?)^```$/gms)].entries()) {
  test(`example ${index + 1} of docs/node.md prints what it says`, (t) => {
    const application = createApplication(t)
    application.write('example.mjs', code)
    const promised = Array.from(code.matchAll(/console\.log.* \/\/ (.*)$/gm), ([, line]) => line)
    assert.deepEqual(application.run('example.mjs').split('\n'), promised)
  })
}
