"""The event loop that carries every task through radios, links, queues and CPUs."""
