serve_sources = files('command.cc', 'process.cc', 'serve.cc')
