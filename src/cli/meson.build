service_sources = files()
