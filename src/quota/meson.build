ledger_sources = files()
