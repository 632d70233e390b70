plan_sources = files('application.cc', 'keys.cc', 'modes.cc', 'plan.cc', 'queue_fit.cc')
