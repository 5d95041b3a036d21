description: The benchmark's second track, with peers, splits and CPU speeds, where a joule on the device weighs a second
extends: bench-whole
sidelink: {}
objective: {energy_weight: 1}
compute:
  splits: true
  classes:
    bus: {cpu_hz: 5e9, cores: 2, kappa: 4e-29}
