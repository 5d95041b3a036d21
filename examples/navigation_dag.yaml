tasks:
  locate: {size_bits: 2e5, cycles: 5e7}
  traffic: {size_bits: 0, cycles: 2e8, parents: {locate: 1e4}}  # each parent with the bits that it passes on
  map: {size_bits: 0, cycles: 1e8, parents: {locate: 1e4}}
  route: {size_bits: 0, cycles: 3e8, parents: {traffic: 5e5, map: 2e6}}
