{{/* A watermark as a percentage. It takes the value's name and the value, and accepts what the flag does. */}}
{{- define "container-exporter.percentage" -}}
{{- $text := toString .value }}
{{- $number := trimSuffix "%" $text | trim | float64 }}
{{- $isPercentage := or (hasSuffix "%" $text) (gt $number 1.0) }}
{{- if not (and (gt $number 0.0) (le $number 100.0) (or $isPercentage (lt $number 1.0))) }}
{{- fail (printf "diskWatermarks.%s is %q; give a percentage above 0 and up to 100, with its sign, such as 85%%" .name $text) }}
{{- end }}
{{- ternary $number (mulf $number 100) $isPercentage }}
{{- end }}

{{/* Refuses the values that the schema cannot judge, before every pod fails on them or ignores them. */}}
{{- define "container-exporter.checkValues" -}}
{{- $low := include "container-exporter.percentage" (dict "name" "low" "value" .Values.diskWatermarks.low) }}
{{- $high := include "container-exporter.percentage" (dict "name" "high" "value" .Values.diskWatermarks.high) }}
{{- if gt (float64 $low) (float64 $high) }}
{{- fail (printf "diskWatermarks.low (%s%%) is above diskWatermarks.high (%s%%); set both" $low $high) }}
{{- end }}
{{- if and .Values.tls.serverName (not .Values.tls.secretName) }}
{{- fail "tls.serverName is verified only with a certificate of your own; set tls.secretName too" }}
{{- end }}
{{- end }}
