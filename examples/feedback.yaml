title: How offloading changes travel time
scenario: safety-feedback
seeds: 5
agents:
  No feedback: {use: greedy, set: {agents: {greedy: {}}}}
  Greedy: greedy
  Random: random
  Nearest: nearest
metrics:
  mean_travel_time_s: Travel time (s)
  mean_speed_mps: Speed (m/s)
  trips_finished: Trips finished
