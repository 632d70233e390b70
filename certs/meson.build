certs_sources = files()
