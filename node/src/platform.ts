import { join } from 'node:path'

const SYSTEMS: Record<string, string> = { darwin: 'macos', win32: 'windows' }
const PROCESSORS: Record<string, string> = { x64: 'x86_64', arm64: 'aarch64' }

export const PREBUILDS = join(__dirname, '..', 'prebuilds')

function usesMusl(): boolean {
  // With the network left in, a report looks up the name of every open socket's peer.
  const report = process.report as NodeJS.ProcessReport & { excludeNetwork?: boolean }
  const { excludeNetwork } = report
  report.excludeNetwork = true
  const { header } = report.getReport() as unknown as { header: { glibcVersionRuntime?: string } }
  report.excludeNetwork = excludeNetwork
  return header.glibcVersionRuntime === undefined
}

/** The folder name of this machine's addon, such as `linux-x86_64-musl`. */
export function hostPlatform(): string {
  const { platform, arch } = process
  const name = `${SYSTEMS[platform] ?? platform}-${PROCESSORS[arch] ?? arch}`
  return platform === 'linux' && usesMusl() ? `${name}-musl` : name
}

export function addonPath(platform: string): string {
  return join(PREBUILDS, platform, 'stickyrack.node')
}
