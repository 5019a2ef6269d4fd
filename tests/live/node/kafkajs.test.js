const { after, before, describe } = require('node:test')
const { connect, disconnect } = require('./support.js')

describe('kafkajs', { concurrency: 4, timeout: 400_000 }, () => {
  before(connect)
  after(disconnect)
  for (const name of ['workers', 'handovers', 'delivery', 'stops', 'faults', 'transactions'])
    require(`./kafkajs/${name}.js`)
})
