plan_sources = files('application.cc', 'cluster.cc', 'keys.cc', 'plan.cc', 'standalone_check.cc')
