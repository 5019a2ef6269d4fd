// Each entry point loads this first: in a bundle, even a later `require` of Node's own modules may fail.
import { StickyrackError } from './errors.js'

// A bundler gives an inlined module a `module` object of its own making, or none.
if (typeof module !== 'object' || typeof module.filename !== 'string') {
  throw new StickyrackError(
    'internal',
    'stickyrack has been inlined by a bundler, and cannot load its native addon from there. Mark ' +
      "stickyrack and your Kafka client as external (esbuild's --external, webpack's externals), " +
      'and install them beside the bundle.',
  )
}
