jobs_sources = files(
  'apache/crd_schema.cc',
  'apache/job.cc',
  'apache_application/fields.cc',
  'apache_application/integration.cc',
  'apache_application/kubeflow_fields.cc',
  'apache_application/plan.cc',
  'apache_application/standalone_check.cc',
  'apache_application/tolerations.cc',
  'apache_cluster/integration.cc',
  'apache_cluster/plan.cc',
  'marks.cc',
  'registry.cc',
)
