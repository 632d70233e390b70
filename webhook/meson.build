hooks_sources = files('json_patch.cc', 'review.cc', 'status_hook.cc')
