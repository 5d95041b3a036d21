description: A straight motorway with RSUs along it, where cells and oncoming peers pass within seconds
extends: city
map: highway
radio: {line_of_sight: always}
sidelink: {path_loss: tr37885_highway, range_m: 300}
