description: The benchmark's first track, in which whole tasks go to servers or the cloud; here Helsinki at heavy load
extends: city
steps: 40
traffic:
  classes: {bus: 0.05}
observation: {candidates: 12}
compute: {splits: false}
workload: {rate_scale: 1.8}
