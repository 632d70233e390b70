admin_sources = files('command.cc')
