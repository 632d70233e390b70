hooks_sources = files(
  'hooks.cc',
  'job_mutation.cc',
  'job_validation.cc',
  'pod_hooks.cc',
  'resize_hook.cc',
  'review.cc',
  'status_hook.cc',
  'workload_hooks.cc',
)
