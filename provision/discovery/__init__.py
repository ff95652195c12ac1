"""Works out the inventory of a cluster that already runs."""
