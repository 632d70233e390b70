explain_sources = files('command.cc')
