description: The city with a third of its RSUs' servers, where cars, parked cars and buses compute for each other
extends: city
traffic:
  classes: {bus: 0.05}
  parked: 60
sidelink: {}
placement: {server_share: 0.333}
compute:
  classes:
    bus: {cpu_hz: 5e9, cores: 2, kappa: 4e-29}
