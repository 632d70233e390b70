serve_sources = files('command.cc')
