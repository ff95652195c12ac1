"""The KDCs that `kdc install` sets up: MIT's packages under systemd, with incremental propagation."""
