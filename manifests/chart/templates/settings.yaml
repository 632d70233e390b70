apiVersion: v1
kind: ConfigMap
metadata:
  name: spark-kueue-settings
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
data:
  # The webhooks' namespaceSelector must say the same.
  managedJobsNamespaceSelector: {{ include "managedNamespacesText" . | quote }}
  {{- range $key, $value := .Values.settings }}
  {{- if kindIs "slice" $value }}
  {{ $key }}: {{ join "," $value | quote }}
  {{- else if kindIs "float64" $value }}
  {{ $key }}: {{ int64 $value | quote }}
  {{- else }}
  {{ $key }}: {{ quote $value }}
  {{- end }}
  {{- end }}
