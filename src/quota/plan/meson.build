plan_sources = files('keys.cc', 'modes.cc', 'plan.cc', 'queue_fit.cc')
