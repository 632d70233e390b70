hooks_sources = files()
