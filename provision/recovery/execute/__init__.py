"""What an old state learns from the ledger, the KDC and the hosts, written down."""
