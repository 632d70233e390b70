api_sources = files('hash.cc', 'json.cc', 'meta.cc', 'time.cc')
