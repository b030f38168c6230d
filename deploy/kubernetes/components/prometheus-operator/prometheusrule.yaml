# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: container-exporter
  namespace: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
spec:
  # These are the rules of deploy/prometheus/rules.yml, which gives their reasons.
  groups:
    - name: container-exporter.services
      rules:
      - expr: |
          container_alert
          or (
            service:container_alert:last and last_over_time(container_alert[5m])
            unless on (job, instance) container_exporter_uptime_seconds > 60
          )
        record: service:container_alert:last
      - alert: ContainerOOMKilled
        annotations:
          cause: '{{ with printf "service:container_alert:last{alert=~''Container(OOMKilled|CrashLooping|Failed|Waiting|Unhealthy)'',instance=%q,name=%q}"
            $labels.instance $labels.name | query }} {{- with (. | first).Labels }}{{
            .reason }}{{ with .cause }}/{{ . }}{{ end }}{{ end }} {{- end }}'
          description: The cause says whose limit ran out. Raise that limit, or find what
            has grown. "container_exporter status" on the node names the process.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container, or a process in it, was killed for lack of memory.
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerOOMKilled"})
        labels:
          severity: warning
      - alert: ContainerCrashLooping
        annotations:
          cause: '{{ with printf "service:container_alert:last{alert=~''Container(OOMKilled|CrashLooping|Failed|Waiting|Unhealthy)'',instance=%q,name=%q}"
            $labels.instance $labels.name | query }} {{- with (. | first).Labels }}{{
            .reason }}{{ with .cause }}/{{ . }}{{ end }}{{ end }} {{- end }}'
          description: Read the log of its last run. "container_exporter status" on the
            node has its exit code, or why it could not start. Stopping or removing it
            ends the alert.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container has failed three times in a row, and has not recovered.
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerCrashLooping"})
        for: 3m
        labels:
          severity: warning
      - alert: ContainerFailed
        annotations:
          cause: '{{ with printf "service:container_alert:last{alert=~''Container(OOMKilled|CrashLooping|Failed|Waiting|Unhealthy)'',instance=%q,name=%q}"
            $labels.instance $labels.name | query }} {{- with (. | first).Labels }}{{
            .reason }}{{ with .cause }}/{{ . }}{{ end }}{{ end }} {{- end }}'
          description: Read its log, and start it again. If it is no longer needed, remove
            it, delete its Job or reset its unit.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A service failed and stays down, or a job's owner gave up on it.
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerFailed"})
        for: 2m
        labels:
          severity: warning
      - alert: ContainerWaiting
        annotations:
          cause: '{{ with printf "service:container_alert:last{alert=~''Container(OOMKilled|CrashLooping|Failed|Waiting|Unhealthy)'',instance=%q,name=%q}"
            $labels.instance $labels.name | query }} {{- with (. | first).Labels }}{{
            .reason }}{{ with .cause }}/{{ . }}{{ end }}{{ end }} {{- end }}'
          description: Check its image, its volumes and the settings that it refers to.
            "container_exporter status" on the node has the error of its runtime or the
            kubelet.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container should run, and has not been started.
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerWaiting"})
        for: 15m
        labels:
          severity: warning
      - alert: ContainerUnhealthy
        annotations:
          cause: '{{ with printf "service:container_alert:last{alert=~''Container(OOMKilled|CrashLooping|Failed|Waiting|Unhealthy)'',instance=%q,name=%q}"
            $labels.instance $labels.name | query }} {{- with (. | first).Labels }}{{
            .reason }}{{ with .cause }}/{{ . }}{{ end }}{{ end }} {{- end }}'
          description: Read the output of its health check or its pod's events, and check
            what it depends on.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container runs, and is not healthy.
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerUnhealthy"})
        for: 5m
        labels:
          severity: warning
      - alert: CronJobFailed
        annotations:
          cause: '{{ with printf "service:container_alert:last{alert=''CronJobFailed'',name=%q}"
            $labels.name | query }} {{- with (. | first).Labels }}{{ .reason }}/{{ .cause
            }}{{ end }} {{- end }}'
          description: Read the log of its last pod, and the events of its Job. The next
            run that succeeds ends the alert.
          subject: '{{ $labels.name }}'
          summary: A CronJob's Job has failed, and no later one has succeeded.
        expr: label_replace(group by (job, cluster, name) (service:container_alert:last{alert="CronJobFailed"}),
          "namespace", "$1", "name", "([^/]+)/.*")
        for: 2m
        labels:
          severity: warning
      - alert: PodUnschedulable
        annotations:
          description: Read the pod's events. Add a node, or change its requests, selectors
            or tolerations.
          subject: '{{ or $labels.namespace $labels.container_label_io_kubernetes_pod_namespace
            }}/ {{- or $labels.pod $labels.container_label_io_kubernetes_pod_name }}'
          summary: 'The scheduler finds no node for a pod: {{ $labels.reason }}.'
        expr: max without (alert, name) (service:container_alert:last{alert="PodUnschedulable"})
        for: 10m
        labels:
          severity: warning
      - alert: PodTerminated
        annotations:
          description: The pod's status says what the node lacked, or which of its own
            limits it passed. Correct that, and then delete the failed pods of its workload.
          subject: '{{ or $labels.namespace $labels.container_label_io_kubernetes_pod_namespace
            }}/ {{- or $labels.pod $labels.container_label_io_kubernetes_pod_name }}'
          summary: 'The kubelet ended or refused a pod: {{ $labels.reason }}.'
        expr: |
          group by (job, instance, node, reason, namespace, pod, workload, workload_type, container_label_io_kubernetes_pod_namespace, container_label_io_kubernetes_pod_name) (
            service:container_alert:last{alert="PodTerminated"}
          )
        labels:
          severity: warning
      - alert: ContainerMemoryNearLimit
        annotations:
          description: Raise the limit, or find what has grown, before the kernel kills
            it. "container_exporter status" on the node says which it is.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container's memory without caches, or its swap, is past 90% of its
            limit.
        expr: max without (alert, reason) (service:container_alert:last{alert="ContainerMemoryNearLimit"})
        for: 5m
        labels:
          severity: warning
      - alert: ContainerPIDsNearLimit
        annotations:
          description: Look for zombies or a pool of threads that grows, or raise the
            limit. At the limit it can start no more.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container's processes and threads are past 90% of their limit.
        expr: max without (alert, reason) (service:container_alert:last{alert="ContainerPIDsNearLimit"})
        for: 5m
        labels:
          severity: warning
      - alert: ParentCgroupNearLimit
        annotations:
          description: Raise that limit, or find which of its containers has grown. "container_exporter
            status" on the node lists them.
          subject: '{{ $labels.name }} on {{ $labels.instance }}'
          summary: 'A pod or a slice is past 90% of a limit that its containers share:
            {{ $labels.reason }}.'
        expr: max without (alert) (service:container_alert:last{alert="ParentCgroupNearLimit"})
        for: 5m
        labels:
          severity: warning
      - alert: ContainerDiskWatermarkLow
        annotations:
          cause: '{{ if printf "service:container_alert:last{reason=''Inodes'',instance=%q,device=%q}"
            $labels.instance $labels.device | query }}Inodes{{ else }}Space{{ end }}'
          description: Run "container_exporter status --sort=disk" on the node to see
            who fills it. Remove unused images, volumes or logs, or enlarge it.
          subject: '{{ $labels.device }} on {{ $labels.instance }}'
          summary: A file system that containers write to is past the low watermark.
        expr: group by (job, instance, node, device) (service:container_alert:last{alert="ContainerDiskWatermarkLow"})
        for: 5m
        labels:
          severity: warning
      - alert: ContainerDiskWatermarkHigh
        annotations:
          cause: '{{ if printf "service:container_alert:last{reason=''Inodes'',instance=%q,device=%q}"
            $labels.instance $labels.device | query }}Inodes{{ else }}Space{{ end }}'
          description: Run "container_exporter status --sort=disk" on the node to see
            who fills it. Remove unused images, volumes or logs, or enlarge it.
          subject: '{{ $labels.device }} on {{ $labels.instance }}'
          summary: A file system that containers write to is past the high watermark.
        expr: group by (job, instance, node, device) (service:container_alert:last{alert="ContainerDiskWatermarkHigh"})
        for: 1m
        labels:
          severity: critical
      - alert: ContainerDiskNearLimit
        annotations:
          description: Delete what it no longer needs, or raise that limit. "container_exporter
            status" on the node names it.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: 'A container is near a limit of its own on files: {{ $labels.reason
            }}.'
        expr: max without (alert) (service:container_alert:last{alert="ContainerDiskNearLimit"})
        for: 1m
        labels:
          severity: warning
      - alert: ContainerUpgradePending
        annotations:
          description: Replace the container, or make room on the node for its pod's resize.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: 'A container has another image or size than the one that is wanted:
            {{ $labels.reason }}.'
        expr: max without (alert) (service:container_alert:last{alert="ContainerUpgradePending"})
        for: 1h
        labels:
          severity: info
      - alert: ContainerCPUThrottled
        annotations:
          description: If it is slow, raise its CPU limit, or give it fewer threads.
          subject: '{{ with $labels }} {{- with or .namespace .container_label_io_kubernetes_pod_namespace
            }}{{ . }}/{{ end }} {{- with or .pod .container_label_io_kubernetes_pod_name
            }}{{ . }}/{{ end }} {{- or .container .container_label_io_kubernetes_container_name
            .name }} on {{ .instance }} {{- end }}'
          summary: A container reaches its CPU quota in over 25% of its periods.
        expr: max without (alert, reason) (service:container_alert:last{alert="ContainerCPUThrottled"})
        for: 15m
        labels:
          severity: info
    - name: container-exporter.resources
      rules:
      - alert: CountedResourceExhausted
        annotations:
          description: No further container that asks for it fits on this node. Stop a
            holder, or add more of it.
          subject: '{{ $labels.resource }} on {{ $labels.instance }}'
          summary: All {{ $value }} of a counted resource are held.
        expr: last_over_time(machine_resource_requested[2m]) == (last_over_time(machine_resource_allocatable[2m])
          > 0)
        for: 15m
        labels:
          severity: info
      - alert: CountedResourceOvercommitted
        annotations:
          description: Its capacity was lowered, or a container was started without room.
            Stop a holder, or raise the capacity.
          subject: '{{ $labels.resource }} on {{ $labels.instance }}'
          summary: Containers hold {{ $value }} more of a counted resource than the node
            has.
        expr: last_over_time(machine_resource_requested[2m]) - last_over_time(machine_resource_allocatable[2m])
          > 0
        for: 5m
        labels:
          severity: warning
    - name: container-exporter.exporter
      rules:
      - alert: ContainerRuntimeDown
        annotations:
          description: Check that the runtime runs. The exporter's log and "container_exporter
            doctor" on the node have the error.
          subject: '{{ $labels.runtime }} on {{ $labels.instance }}'
          summary: A runtime does not answer, so new containers have no names and no conditions.
        expr: last_over_time(container_exporter_runtime_up[1m]) == 0
        for: 2m
        labels:
          severity: critical
      - alert: ContainersNameless
        annotations:
          description: Run "container_exporter doctor" on the node. Most often the runtime's
            socket is not mounted, or is in an unusual place.
          subject: '{{ $labels.instance }}'
          summary: No runtime names {{ $value }} of a node's containers, so no other alert
            covers them.
        expr: |
          last_over_time(container_exporter_nameless_cgroups[2m]) > 0
          unless on (job, instance)
          last_over_time(container_exporter_nameless_cgroups[2m]) <= on (job, instance) count by (job, instance) (last_over_time(container_health_state[2m]))
        for: 10m
        labels:
          severity: critical
      - alert: ContainerExporterDown
        annotations:
          description: Check that the node is up and the exporter runs. The page of targets
            in Prometheus has the error.
          subject: '{{ $labels.instance }}'
          summary: An exporter cannot be scraped, so its node's other alerts are silent.
        expr: up == 0 and on (job, instance) last_over_time(container_exporter_build_info[1d])
        for: 5m
        labels:
          severity: critical
      - alert: ContainerExporterGone
        annotations:
          description: Check that the DaemonSet has a pod on that node, and that it tolerates
            the node's taints.
          subject: '{{ $labels.node }}'
          summary: A node's exporter is no longer a target, so the node's other alerts
            are silent.
        expr: |
          (
            group by (node) (last_over_time(container_exporter_build_info{node!=""}[1d]))
            and on (node) (kube_node_info or up{job="kubelet", metrics_path="/metrics"})
            or
            group by (node) (last_over_time(container_exporter_build_info{node!=""}[1h]))
            unless on () (kube_node_info or up{job="kubelet", metrics_path="/metrics"})
          )
          unless on (node) (up and on (job, instance) last_over_time(container_exporter_build_info[1d]))
        for: 10m
        labels:
          severity: critical
      - alert: UnscheduledPodsExporterGone
        annotations:
          description: Check that its Deployment has one replica, and read the events
            of its pod, which may itself find no node.
          subject: '{{ $labels.instance }}'
          summary: The replica for unscheduled pods is no longer a target, so PodUnschedulable
            is silent.
        expr: |
          group by (instance) (last_over_time(container_exporter_build_info{instance="unscheduled-pods"}[1d]))
          unless on (instance) (up and on (job, instance) last_over_time(container_exporter_build_info{instance="unscheduled-pods"}[1d]))
        for: 10m
        labels:
          severity: warning
      - alert: ContainerScrapeIncomplete
        annotations:
          description: The exporter's log names the cause, and its remedy.
          subject: '{{ $labels.instance }}'
          summary: An exporter's scrapes lack some series.
        expr: last_over_time(container_scrape_error[2m]) == 1
        for: 15m
        labels:
          severity: warning
      - alert: ContainerMetricsDuplicated
        annotations:
          description: Stop scraping the kubelet's /metrics/cadvisor, or cAdvisor.
          subject: '{{ $value }} of them'
          summary: Containers are scraped twice, so sums double.
        expr: count(count by (id) (container_memory_working_set_bytes{name!="", id=~".*[0-9a-f]{64}.*"})
          > 1)
        for: 10m
        labels:
          severity: warning
