plan_sources = files(
  'application.cc',
  'application_fields.cc',
  'cluster.cc',
  'crd_schema.cc',
  'keys.cc',
  'kubeflow_fields.cc',
  'plan.cc',
  'queue_fit.cc',
  'standalone_check.cc',
)
