{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: spark-kueue
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "labels" . | fromYaml) .Values.monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: spark-kueue}
  endpoints:
  # Our `namespace` label is the queue's, not the replica's.
  - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: spark-kueue
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "labels" . | fromYaml) .Values.monitoring.labels | toJson }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
