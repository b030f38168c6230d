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

{{/* A duration of Prometheus', such as 1m30s, in milliseconds. */}}
{{- define "container-exporter.milliseconds" -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 "d" 86400000 "w" 604800000 "y" 31536000000 }}
{{- $sum := 0 }}
{{- range regexFindAll "[0-9]+[a-z]+" . -1 }}
{{- $count := regexFind "[0-9]+" . | atoi }}
{{- $unit := regexFind "[a-z]+" . | get $units }}
{{- $sum = mul $count $unit | add $sum }}
{{- end }}
{{- $sum }}
{{- end }}

{{/* The Operator ignores a ServiceMonitor with one of these mistakes, or Prometheus its whole configuration. */}}
{{- define "container-exporter.checkServiceMonitor" -}}
{{- $credentials := compact (list .authorization .tokenSecret.create .bearerTokenFile) }}
{{- if gt (len $credentials) 1 }}
{{- fail "set only one of serviceMonitor.authorization, serviceMonitor.tokenSecret.create and serviceMonitor.bearerTokenFile" }}
{{- end }}
{{- if and .interval .scrapeTimeout }}
{{- $interval := include "container-exporter.milliseconds" .interval | int64 }}
{{- $timeout := include "container-exporter.milliseconds" .scrapeTimeout | int64 }}
{{- if gt $timeout $interval }}
{{- fail (printf "serviceMonitor.scrapeTimeout (%s) is above serviceMonitor.interval (%s)" .scrapeTimeout .interval) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "container-exporter.checkImage" -}}
{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
{{- fail (printf "image.repository (%s) has a tag or a digest; move that to image.tag or image.digest" .Values.image.repository) }}
{{- end }}
{{- if and .Values.image.digest (contains "@" .Values.image.tag) }}
{{- fail "image.tag and image.digest both have a digest; remove it from image.tag" }}
{{- end }}
{{- if contains "://" (include "container-exporter.repository" .) }}
{{- fail "an image's name has no scheme; remove it from image.repository or global.imageRegistry" }}
{{- end }}
{{- end }}

{{- define "container-exporter.checkDisabledAlerts" -}}
{{- $alerts := list }}
{{- range (.Files.Get "files/rules.yml" | fromYaml).groups }}
{{- range .rules }}
{{- $alerts = append $alerts .alert | compact }}
{{- end }}
{{- end }}
{{- range keys (.Values.rules.disabled | default dict) }}
{{- if not (has . $alerts) }}
{{- fail (printf "rules.disabled.%s is no alert of this chart; it has %s" . (sortAlpha $alerts | join ", ")) }}
{{- end }}
{{- end }}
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
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create is false; set serviceAccount.name to an account that exists" }}
{{- end }}
{{- include "container-exporter.checkImage" . }}
{{- include "container-exporter.checkServiceMonitor" .Values.serviceMonitor }}
{{- include "container-exporter.checkDisabledAlerts" . }}
{{- end }}
