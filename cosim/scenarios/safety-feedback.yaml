description: Drivers slow down when their safety tasks miss deadlines, so offloading changes travel time
extends: city
steps: 300
agents: {greedy: {}, cautious-driving: {}}
