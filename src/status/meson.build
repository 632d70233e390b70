status_sources = files('application.cc', 'crd.cc', 'fields.cc', 'tally.cc')
