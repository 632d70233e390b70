control_sources = files()
