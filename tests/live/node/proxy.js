// The harness's proxy (../README.md), in a process of its own. Every method returns a promise.
const { spawn } = require('node:child_process')
const { once } = require('node:events')
const { join } = require('node:path')
const { createInterface } = require('node:readline')

const PYTHON = join(__dirname, '../../../build/venv/bin/python')

async function startProxy(bootstrap = process.env.STICKYRACK_BOOTSTRAP) {
  const child = spawn(PYTHON, ['-m', 'harness.proxy', bootstrap], {
    cwd: join(__dirname, '..'),
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const exited = once(child, 'exit')
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()

  async function answer() {
    const { done, value } = await lines.next()
    if (done) throw new Error('the proxy has ended')
    const { result, error } = JSON.parse(value)
    if (error) throw new Error(error)
    return result
  }

  const method =
    (name) =>
    (...args) => {
      child.stdin.write(`${JSON.stringify([name, ...args])}\n`)
      return answer()
    }

  return {
    brokers: (await answer()).split(','),
    cut: method('cut'),
    blackhole: method('blackhole'),
    delay: method('delay'),
    hold: method('hold'),
    dropIdle: method('drop_idle'),
    fail: method('fail'),
    unspent: method('unspent'),
    heal: method('heal'),
    requests: method('requests'),
    async close() {
      child.stdin.end()
      await exited
    },
  }
}

module.exports = { startProxy }
