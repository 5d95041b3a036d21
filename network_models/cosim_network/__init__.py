"""Radio, workload, queueing and energy models: arrays in, arrays out."""
