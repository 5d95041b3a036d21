description: A straight motorway with RSUs along it, where a third of them and the trucks have servers
extends: city
map: highway
traffic:
  classes: {truck: 0.15}
radio: {line_of_sight: always}
sidelink: {path_loss: tr37885_highway, range_m: 300}
placement: {server_share: 0.333}
compute:
  classes:
    truck: {cpu_hz: 5e9, cores: 2, kappa: 4e-29}
