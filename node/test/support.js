const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { dirname, join } = require('node:path')
const { StickyrackError } = require('stickyrack')

const ROOT = join(__dirname, '..', '..')

/** Asserts that `work` throws a `StickyrackError` with this code and a matching message. */
function refuses(work, code, message) {
  assert.throws(work, (error) => {
    assert.ok(error instanceof StickyrackError, error)
    assert.match(error.message, message)
    assert.equal(error.code, code, error.message)
    return true
  })
}

/** An application outside the checkout with its own copy of the package, which a test may spoil. */
function createApplication(t) {
  const folder = mkdtempSync(join(tmpdir(), 'stickyrack-'))
  t.after(() => rmSync(folder, { recursive: true }))
  const application = {
    folder,
    copy: (from, to = from) => cpSync(join(ROOT, from), join(folder, to), { recursive: true }),
    write(path, text) {
      mkdirSync(dirname(join(folder, path)), { recursive: true })
      writeFileSync(join(folder, path), text)
    },
    run: (...args) =>
      execFileSync(process.execPath, args, { cwd: folder, encoding: 'utf8' }).trimEnd(),
    /** The code and message of what a CommonJS snippet throws. */
    failure: (code) =>
      application.run('-e', `try { ${code} } catch (e) { console.log(e.code, e.message) }`),
  }
  for (const path of ['package.json', ...require('stickyrack/package.json').files]) {
    application.copy(path, join('node_modules/stickyrack', path))
  }
  return application
}

module.exports = { createApplication, ROOT, refuses }
