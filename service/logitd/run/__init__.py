"""Running a worker or a replica: the loop, the ledger, the guards, and when to checkpoint."""
