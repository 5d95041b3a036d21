"""Our additions to HKDMP, which are not in the paper: levels that see the simulator's estimates."""
