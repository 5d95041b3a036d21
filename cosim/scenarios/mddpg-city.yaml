extends: city
description: Helsinki's traffic crowds some cells, beside fixed IIoT devices; MDDPG evens out the servers
agents: {nearest-in-time: {}, mddpg: {}}
field: {per_rsu: 2}
# The servers are about 65% busy. Each RSU has the same two IIoT devices, so all imbalance comes from traffic.
workload:
  types:
    perception: {rate_hz: 2, size_bits: [0.1e6, 0.3e6], cycles_per_bit: 2000, result_bits: 10e3, deadline_s: 1.5}
    inspection: {devices: [field], rate_hz: 1, size_bits: [0.2e6, 0.6e6], cycles_per_bit: 2000, deadline_s: 2}
