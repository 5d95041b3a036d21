"""Our additions to TDLB-DDPG, which the setting `estimates` turns on. None of this is in the paper."""
