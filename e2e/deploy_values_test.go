package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// allComponents is what each case of chartValues is laid over.
const allComponents = `
serviceMonitor: {enabled: true}
rules: {enabled: true}
unscheduledPods: {enabled: true}
networkPolicy: {enabled: true}
`

const (
	replicaSuffix = "-unscheduled-pods"
	releaseLabels = `"app.kubernetes.io/instance":"container-exporter","app.kubernetes.io/name":"container-exporter"`
	someDigest    = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	someAffinity  = `{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"pool","operator":"Exists"}]}]}}}`
	ownToken      = `"bearerTokenFile":"/var/run/secrets/kubernetes.io/serviceaccount/token"`
	recordingRule = `"record":"service:container_alert:last"`
)

var mixinOverlap = []string{
	"ContainerCrashLooping", "ContainerWaiting", "ContainerUnhealthy", "PodUnschedulable", "ContainerFailed", "CronJobFailed", "ContainerCPUThrottled",
}

func workloadsHave(parts ...string) objectCheck {
	return allOf(eachHas("DaemonSet/", parts...), eachHas("Deployment/", parts...))
}

func onlyDaemonSetHas(parts ...string) objectCheck {
	return allOf(eachHas("DaemonSet/", parts...), eachLacks("Deployment/", parts...))
}

func onlyReplicaHas(parts ...string) objectCheck {
	return allOf(eachHas("Deployment/", parts...), eachLacks("DaemonSet/", parts...))
}

// asRules returns what a PrometheusRule holds if it has these alerts.
func asRules(alerts ...string) (parts []string) {
	for _, alert := range alerts {
		parts = append(parts, `"alert":"`+alert+`"`)
	}
	return parts
}

// releasedSelectors expects the selectors that an upgrade cannot change.
func releasedSelectors(labels string) objectCheck {
	return allOf(
		eachHas("DaemonSet/", `"selector":{"matchLabels":{"app.kubernetes.io/component":"node",`+labels+`}}`),
		eachHas("Deployment/", `"selector":{"matchLabels":{"app.kubernetes.io/component":"unscheduled-pods",`+labels+`}}`))
}

// chartValues has the effect of each set of values.
var chartValues = map[string]objectCheck{
	`enabled: false, dashboard: {enabled: true}, serviceMonitor: {tokenSecret: {create: true}}, extraManifests: [{kind: ConfigMap}]`: onlyObjects(""),

	`fullnameOverride: ce, tls: {secretName: own}`: allOf(
		onlyObjects("Service/ce", "", replicaSuffix), onlyObjects("ClusterRoleBinding/ce", "", replicaSuffix),
		eachLacks("", `"name":"container-exporter"`, `"name":"container-exporter-`),
		eachHas("ServiceMonitor/", `"serverName":"ce.container-exporter.svc"`), releasedSelectors(releaseLabels)),
	`nameOverride: b`: allOf(
		onlyObjects("DaemonSet/", "container-exporter-b"), eachHas("", `"app.kubernetes.io/name":"b"`), eachLacks("", `"app.kubernetes.io/name":"container-exporter"`)),
	`namespaceOverride: monitoring`: allOf(workloadsHave(`"namespace":"monitoring"`), eachLacks("", `"namespace":"container-exporter"`)),
	`commonLabels: {team: a, app.kubernetes.io/name: b}`: allOf(
		eachHas("", releaseLabels+`,"team":"a"}`), workloadsHave(`"team":"a"}},"spec":{"containers"`), releasedSelectors(releaseLabels)),

	`image: {tag: v1, digest: "` + someDigest + `"}`:                                                  workloadsHave(`"image":"container_exporter:v1@` + someDigest + `"`),
	`global: {imageRegistry: mirror.example.test}, image: {repository: team/exporter}`:                workloadsHave(`"image":"mirror.example.test/team/exporter:`),
	`global: {imageRegistry: mirror.example.test}, image: {repository: "example.test:5000/exporter"}`: workloadsHave(`"image":"mirror.example.test/exporter:`),
	`global: {imagePullSecrets: [a]}, imagePullSecrets: [{name: b}, a], image: {pullSecrets: [c]}`: workloadsHave(
		`"imagePullSecrets":[{"name":"a"},{"name":"b"},{"name":"c"}]`),

	`port: 9338`:                                           allOf(workloadsHave(`"--web.listen-address=:9338"`), eachLacks("", "8080")),
	`labels: {allow: [team, app.*]}`:                       workloadsHave(`"--labels.allow=team,app.*"`),
	`metrics: {deny: [go_*]}`:                              onlyDaemonSetHas(`"--metrics.deny=go_*"`, `"--metrics.deny=container_spec_cpu_*"`),
	`metrics: {allow: [lean, container_spec_*]}`:           allOf(onlyDaemonSetHas(`"--metrics.allow=lean,container_spec_*"`), eachLacks("", "--metrics.deny")),
	`extraArgs: [--metrics.allow=container_spec_*]`:        eachLacks("", "--metrics.deny"),
	`metrics: {defaultDeny: []}`:                           eachLacks("", "--metrics."),
	`workloadLabels: true`:                                 workloadsHave(`"--kube.workload-labels"`),
	`podCgroups: true`:                                     allOf(onlyDaemonSetHas(`"--cgroups.pods"`), eachLacks("", "--no-cgroups.pods")),
	`env: {GOGC: "50"}, envFrom: [{secretRef: {name: a}}]`: onlyDaemonSetHas(`{"name":"GOGC","value":"50"}`, `"envFrom":[{"secretRef":{"name":"a"}}]`),
	`extraVolumes: [{name: a, emptyDir: {}}], extraVolumeMounts: [{name: a, mountPath: /a}]`: onlyDaemonSetHas(
		`},{"emptyDir":{},"name":"a"}]`, `},{"mountPath":"/a","name":"a"}]`),
	`affinity: ` + someAffinity:                            onlyDaemonSetHas(`"affinity":` + someAffinity),
	`daemonsetAnnotations: {a: b}`:                         onlyDaemonSetHas(`"kind":"DaemonSet","metadata":{"annotations":{"a":"b"}`),
	`updateStrategy: {rollingUpdate: {maxUnavailable: 3}}`: onlyDaemonSetHas(`"updateStrategy":{"rollingUpdate":{"maxUnavailable":3},"type":"RollingUpdate"}`),
	`updateStrategy: {type: OnDelete}`:                     onlyDaemonSetHas(`"updateStrategy":{"type":"OnDelete"}`),
	`revisionHistoryLimit: 0`:                              workloadsHave(`"revisionHistoryLimit":0`),
	`unscheduledPods: {tolerations: [{key: a, operator: Exists}], nodeSelector: {pool: a}, priorityClassName: high, affinity: ` + someAffinity + `}`: onlyReplicaHas(
		`"tolerations":[{"key":"a","operator":"Exists"}]`, `"nodeSelector":{"kubernetes.io/os":"linux","pool":"a"}`, `"priorityClassName":"high"`, `"affinity":`+someAffinity),

	`serviceAccount: {name: own, annotations: {a: b}}`: allOf(
		onlyObjects("ServiceAccount/own", "", replicaSuffix), eachHas("ServiceAccount/", `"annotations":{"a":"b"}`),
		onlyDaemonSetHas(`"serviceAccountName":"own"`), onlyReplicaHas(`"serviceAccountName":"own-unscheduled-pods"`),
		eachHas("ClusterRoleBinding/", `{"kind":"ServiceAccount","name":"own`)),
	`serviceAccount: {create: false, name: own}`: allOf(
		onlyObjects("ServiceAccount/"), workloadsHave(`"serviceAccountName":"own"`), eachHas("ClusterRoleBinding/", `{"kind":"ServiceAccount","name":"own",`)),
	`rbac: {create: false}, serviceMonitor: {tokenSecret: {create: true}}`: allOf(
		onlyObjects("ClusterRole"), onlyObjects("Role"), onlyObjects("ServiceAccount/container-exporter", "", "-scraper", replicaSuffix)),

	`serviceMonitor: {relabelings: [{targetLabel: a, replacement: b}], metricRelabelings: [{action: labeldrop, regex: id}]}`: eachHas("ServiceMonitor/",
		`"targetLabel":"instance"},{"replacement":"b","targetLabel":"a"}]`, `},{"action":"labeldrop","regex":"id"}],"p`),
	`serviceMonitor: {interval: 1m, scrapeTimeout: 60s, sampleLimit: 2000000}`: eachHas("ServiceMonitor/", `"scrapeTimeout":"60s"`, `"sampleLimit":2000000,`),
	`serviceMonitor: {authorization: {type: Bearer, credentials: {name: a, key: b}}}`: allOf(
		eachHas("ServiceMonitor/", `"authorization":{"credentials":{"key":"b","name":"a"},"type":"Bearer"}`), eachLacks("", "bearerTokenFile")),
	`serviceMonitor: {tokenSecret: {create: true}}`: allOf(
		eachHas("ServiceMonitor/", `"authorization":{"credentials":{"key":"token","name":"container-exporter-scraper"}}`), eachLacks("", "bearerTokenFile"),
		eachHas("Secret/container-exporter-scraper", `"kubernetes.io/service-account.name":"container-exporter-scraper"`, `"type":"kubernetes.io/service-account-token"`),
		eachHas("ServiceAccount/container-exporter-scraper"),
		eachHas("ClusterRole/container-exporter-scraper", `"rules":[{"apiGroups":[""],"resources":["nodes/metrics"],"verbs":["get"]}]`),
		eachHas("ClusterRoleBinding/container-exporter-scraper", `"kind":"ClusterRole","name":"container-exporter-scraper"},`+
			`"subjects":[{"kind":"ServiceAccount","name":"container-exporter-scraper","namespace":"container-exporter"}]`)),
	`serviceMonitor: {scrapeClass: a}`:                          allOf(eachHas("ServiceMonitor/", `}],"scrapeClass":"a"`), eachLacks("", "bearerTokenFile")),
	`serviceMonitor: {scrapeClass: a, bearerTokenFile: /token}`: eachHas("ServiceMonitor/", `"scrapeClass":"a"`, `"bearerTokenFile":"/token"`),
	`serviceMonitor: {bearerTokenFile: ""}`:                     eachLacks("ServiceMonitor/", "bearerTokenFile", "authorization"),

	`rules: {disabled: {ContainerOOMKilled: true, ContainerFailed: false}}`: allOf(
		eachLacks("PrometheusRule/", asRules("ContainerOOMKilled")...), eachHas("PrometheusRule/", asRules("ContainerFailed")...)),
	`rules: {disabled: {CountedResourceExhausted: true, CountedResourceOvercommitted: true}}`: eachLacks("PrometheusRule/", "container-exporter.resources"),
	`rules: {omitMixinOverlap: true}`: allOf(
		eachLacks("PrometheusRule/", asRules(mixinOverlap...)...), eachHas("PrometheusRule/", asRules("ContainerOOMKilled", "PodTerminated")...), eachHas("PrometheusRule/", recordingRule)),
	`rules: {omitMixinOverlap: true, disabled: {CronJobFailed: false}}`: allOf(
		eachLacks("PrometheusRule/", asRules("ContainerFailed")...), eachHas("PrometheusRule/", asRules("CronJobFailed")...)),
	`rules: {additionalRuleLabels: {team: a}}`: allOf(
		eachHas("PrometheusRule/", `{"severity":"critical","team":"a"}`, `)\n","record":`), eachLacks("PrometheusRule/", `"critical"}`, `"warning"}`, `"info"}`)),
	`unscheduledPods: {enabled: false}`: eachLacks("PrometheusRule/", asRules("UnscheduledPodsExporterGone")...),

	`dashboard: {enabled: true}`: eachHas("ConfigMap/container-exporter-dashboard",
		`"grafana_dashboard":"1"`, `"namespace":"container-exporter"`, `"data":{"container-exporter.json":"{`, `\"uid\":\"container-exporter\"`),
	`dashboard: {enabled: true, labels: {grafana_dashboard: null, a: b}, annotations: {folder: c}, namespace: monitoring}`: eachHas("ConfigMap/",
		`"metadata":{"annotations":{"folder":"c"},"labels":{"a":"b",`+releaseLabels+`},"name":"container-exporter-dashboard","namespace":"monitoring"}`),
	`extraManifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-a"}}, "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}-b}}"]`: onlyObjects(
		"ConfigMap/container-exporter-", "a", "b"),
}

func renderValues(t *testing.T, values string) renderedObjects {
	t.Helper()
	return parseObjects(t, helm(t, "template", "--values", lab.WriteFile(t, "all.yaml", allComponents), "--values", lab.WriteFile(t, "case.yaml", "{"+values+"}")))
}

func TestChartsValues(t *testing.T) {
	lab.Need(t, "helm")
	defaults := renderValues(t, "")
	noError(t, allOf(
		onlyObjects("DaemonSet/", "container-exporter"), onlyObjects("Deployment/container-exporter", replicaSuffix), releasedSelectors(releaseLabels),
		eachHas("ServiceMonitor/", ownToken), onlyObjects("Secret/"), onlyDaemonSetHas(`"--no-cgroups.pods"`),
		eachHas("PrometheusRule/", asRules(mixinOverlap...)...), eachHas("PrometheusRule/", asRules("UnscheduledPodsExporterGone")...),
	)(defaults))
	for values, check := range chartValues {
		if err := check(renderValues(t, values)); err != nil {
			t.Errorf("with %s: %v", values, err)
		}
		if check(defaults) == nil {
			t.Errorf("the check of %s passes without those values", values)
		}
	}
}

func TestChartAsSubchart(t *testing.T) {
	lab.Need(t, "helm")
	parent := filepath.Dir(lab.WriteFile(t, "Chart.yaml", `{apiVersion: v2, name: platform, version: 1.0.0,
		dependencies: [{name: container-exporter, version: "*", condition: container-exporter.enabled}]}`))
	lab.Command(t, "cp", "--recursive", lab.Repo("deploy/helm"), parent+"/charts")
	for values, check := range map[string]objectCheck{
		"container-exporter.enabled=false": onlyObjects(""),
		"container-exporter.fullnameOverride=ce,global.imageRegistry=example.test,global.domain=a": eachHas("DaemonSet/ce", `"image":"example.test/container_exporter:`),
	} {
		noError(t, check(parseObjects(t, lab.Command(t, "helm", "template", parent, "--set="+values))))
	}
}

// testValuesAreAccepted needs the namespaces and the Operator's kinds. It applies on the client's side, which repeats each object in an annotation.
func testValuesAreAccepted(t *testing.T) {
	distinct := map[string]bool{}
	for values := range chartValues {
		for _, object := range renderValues(t, values) {
			distinct[object] = true
		}
	}
	manifests := lab.WriteFile(t, "objects.json", strings.Join(slices.Sorted(maps.Keys(distinct)), "\n"))
	answer := lab.Kubectl(t, "apply", "--dry-run=server", "--validate=strict", "--filename", manifests)
	if accepted := strings.Count(answer, " created (server dry run)"); accepted != len(distinct) {
		t.Errorf("it created %d of %d objects:\n%s", accepted, len(distinct), answer)
	}
}
