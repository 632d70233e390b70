{{- if .Values.certificates.certManager.enabled }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
# `serve` copies the Secret's ca.crt into the webhook configurations, so no injector is needed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: spark-kueue
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  secretName: {{ include "certificateSecret" . }}
  dnsNames: [spark-kueue.{{ .Release.Namespace }}.svc]
  issuerRef: {{ $issuer | default (dict "name" "spark-kueue-authority") | toJson }}
{{- if not $issuer }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: spark-kueue-self-signed
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
# An authority in between, so that a renewed certificate is trusted from its first moment.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: spark-kueue-authority
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: spark-kueue
  secretName: spark-kueue-authority
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: spark-kueue-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: spark-kueue-authority
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  ca: {secretName: spark-kueue-authority}
{{- end }}
{{- end }}
