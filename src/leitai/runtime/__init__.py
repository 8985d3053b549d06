"""An installation at run time: catalog, transactions, logging, health checks and backups."""
