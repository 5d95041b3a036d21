description: The city where tasks need one of 200 services, half of them with a user's state, and a server holds about 30
extends: city
steps: 300
# greedy foresees a miss and avoids it, so a cache that fills on misses would learn little under it.
agents: {nearest-in-time: {}, prefetch: {}, always-follow: {}}
services:
  count: 200
  room_bits: 900e6
  cold_start_s: 1
  session_s: 60
  drift_s: 20
  stateful_share: 0.5
backhaul: {latency_s: 0.02}
compute:
  edge: {cores: 4}  # so that the nearest server has time for a crowd
  cloud: {shared_link: false}  # or the services' fetches alone would fill that link on a large map
