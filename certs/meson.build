certs_sources = files('keeper.cc', 'registration.cc', 'secret.cc', 'watch.cc', 'x509.cc')
