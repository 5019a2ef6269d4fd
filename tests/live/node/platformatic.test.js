const { after, before, describe } = require('node:test')
const { connect, disconnect } = require('./support.js')

describe('platformatic', { concurrency: 6, timeout: 400_000 }, () => {
  before(connect)
  after(disconnect)
  for (const part of [
    'workers',
    'handovers',
    'readers',
    'stops',
    'faults',
    'library',
    'transactions',
  ])
    require(`./platformatic/${part}.js`)
})
