jobs_sources = files('apache_application/tolerations.cc')
