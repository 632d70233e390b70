server_sources = files()
