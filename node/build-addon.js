// Builds the addon for this machine with cargo, and puts it where the loader looks.
// Any arguments go to cargo.
const { spawnSync } = require('node:child_process')
const { copyFileSync, mkdirSync, renameSync } = require('node:fs')
const { dirname, join } = require('node:path')
const { addonPath, hostPlatform } = require('./dist/platform.js')

const command =
  'build --locked --release --package stickyrack-node --message-format json-render-diagnostics'
const cargo = spawnSync('cargo', [...command.split(' '), ...process.argv.slice(2)], {
  cwd: join(__dirname, '..'),
  encoding: 'utf8',
  stdio: ['ignore', 'pipe', 'inherit'],
  maxBuffer: Number.POSITIVE_INFINITY,
})
if (cargo.status !== 0) {
  console.error(
    'Building stickyrack from source needs Rust 1.94 or newer, with cargo on the PATH:',
    cargo.error?.message ?? 'cargo failed',
  )
  process.exit(1)
}

const library = cargo.stdout
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
  .find((message) => message.filenames && message.target.name === 'stickyrack_node')
  .filenames.find((name) => /\.(so|dylib|dll)$/.test(name))

// Writing over a library that a running process has mapped would crash that process.
const destination = addonPath(hostPlatform())
mkdirSync(dirname(destination), { recursive: true })
copyFileSync(library, `${destination}.new`)
renameSync(`${destination}.new`, destination)
