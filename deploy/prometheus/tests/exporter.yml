rule_files: [../rules.yml]
tests:
  - name: a runtime is down for longer than a restart
    interval: 1m
    input_series:
      - {series: 'container_exporter_runtime_up{instance="n1", runtime="docker"}', values: 1x4 0x5}
      - {series: 'container_exporter_runtime_up{instance="n1", runtime="containerd"}', values: 1x4 0 0 1x3}
    alert_rule_test:
      - {alertname: ContainerRuntimeDown, eval_time: 6m}
      - alertname: ContainerRuntimeDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, runtime: docker}
            exp_annotations:
              summary: "A runtime does not answer, so new containers have no names and no conditions."
              subject: docker on n1
              description: Check that the runtime runs. The exporter's log and "container_exporter doctor" on the node have the error.

  - name: the exporter is down, and a kubelet in the same job is not its business
    interval: 1m
    input_series:
      - {series: 'up{job="kubelet", instance="n1"}', values: 1x4 0x60}
      - {series: 'container_exporter_build_info{job="kubelet", instance="n1"}', values: 1x4 stale}
      - {series: 'up{job="kubelet", instance="n1:10250"}', values: 0x65}
    alert_rule_test:
      - {alertname: ContainerExporterDown, eval_time: 9m}
      - alertname: ContainerExporterDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: kubelet, instance: n1}
            exp_annotations:
              summary: "An exporter cannot be scraped, so its node's other alerts are silent."
              subject: n1
              description: Check that the node is up and the exporter runs. The page of targets in Prometheus has the error.

  - name: an exporter's target vanishes; another's is down, one is well, and one went with its node
    interval: 1m
    input_series:
      - {series: 'container_exporter_build_info{job="kubelet", instance="gone", node="gone"}', values: 1x4 stale}
      - {series: 'up{job="kubelet", instance="gone", node="gone", metrics_path="/metrics/cadvisor"}', values: 1x4 stale}
      - {series: 'up{job="kubelet", instance="gone:10250", node="gone", metrics_path="/metrics"}', values: 1x130}
      - {series: 'container_exporter_build_info{job="kubelet", instance="down", node="down"}', values: 1x4 stale}
      - {series: 'up{job="kubelet", instance="down", node="down"}', values: 1x4 0x125}
      - {series: 'kube_node_info{node="down"}', values: 1x130}
      - {series: 'container_exporter_build_info{job="kubelet", instance="well", node="well"}', values: 1x130}
      - {series: 'up{job="kubelet", instance="well", node="well"}', values: 1x130}
      - {series: 'kube_node_info{node="well"}', values: 1x130}
      - {series: 'container_exporter_build_info{job="kubelet", instance="removed", node="removed"}', values: 1x4 stale}
      - {series: 'kube_node_info{node="removed"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: ContainerExporterGone, eval_time: 14m}
      - alertname: ContainerExporterGone
        eval_time: 15m
        exp_alerts: &gone
          - exp_labels: {severity: critical, node: gone}
            exp_annotations:
              summary: "A node's exporter is no longer a target, so the node's other alerts are silent."
              subject: gone
              description: Check that the DaemonSet has a pod on that node, and that it tolerates the node's taints.
      - {alertname: ContainerExporterGone, eval_time: 2h, exp_alerts: *gone}

  - name: an exporter's target vanishes, and nothing tells which nodes there are
    interval: 1m
    input_series:
      - {series: 'container_exporter_build_info{job="kubelet", instance="gone", node="gone"}', values: 1x4 stale}
      - {series: 'up{job="kubelet", instance="gone", node="gone"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: ContainerExporterGone, eval_time: 15m, exp_alerts: *gone}
      - {alertname: ContainerExporterGone, eval_time: 70m}

  - name: the replica for unscheduled pods vanishes, and only one alert tells of it
    interval: 1m
    input_series:
      - {series: 'container_exporter_build_info{job="replica", instance="unscheduled-pods"}', values: 1x4 stale}
      - {series: 'up{job="replica", instance="unscheduled-pods"}', values: 1x4 stale}
      - {series: 'container_exporter_build_info{job="kubelet", instance="n1", node="n1"}', values: 1x130}
      - {series: 'up{job="kubelet", instance="n1", node="n1"}', values: 1x130}
    alert_rule_test:
      - {alertname: UnscheduledPodsExporterGone, eval_time: 14m}
      - alertname: UnscheduledPodsExporterGone
        eval_time: 15m
        exp_alerts: &replicaGone
          - exp_labels: {severity: warning, instance: unscheduled-pods}
            exp_annotations:
              summary: The replica for unscheduled pods is no longer a target, so PodUnschedulable is silent.
              subject: unscheduled-pods
              description: Check that its Deployment has one replica, and read the events of its pod, which may itself find no node.
      - {alertname: UnscheduledPodsExporterGone, eval_time: 2h, exp_alerts: *replicaGone}
      - {alertname: ContainerExporterDown, eval_time: 15m}
      - {alertname: ContainerExporterGone, eval_time: 15m}

  - name: the replica is a target that is down, which is the other alert's business
    interval: 1m
    input_series:
      - {series: 'container_exporter_build_info{job="replica", instance="unscheduled-pods"}', values: 1x4 stale}
      - {series: 'up{job="replica", instance="unscheduled-pods"}', values: 1x4 0x30}
    alert_rule_test:
      - {alertname: UnscheduledPodsExporterGone, eval_time: 30m}
      - alertname: ContainerExporterDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: replica, instance: unscheduled-pods}
            exp_annotations:
              summary: "An exporter cannot be scraped, so its node's other alerts are silent."
              subject: unscheduled-pods
              description: Check that the node is up and the exporter runs. The page of targets in Prometheus has the error.

  - name: a slow rollout replaces the replica, with another version and another job
    interval: 1m
    input_series:
      - {series: 'container_exporter_build_info{job="old", instance="unscheduled-pods", version="1"}', values: 1x4 stale}
      - {series: 'up{job="old", instance="unscheduled-pods"}', values: 1x4 stale}
      - {series: 'container_exporter_build_info{job="new", instance="unscheduled-pods", version="2"}', values: _x13 1x20}
      - {series: 'up{job="new", instance="unscheduled-pods"}', values: _x11 0 0 1x20}
    alert_rule_test:
      - {alertname: UnscheduledPodsExporterGone, eval_time: 12m}
      - {alertname: UnscheduledPodsExporterGone, eval_time: 15m}
      - {alertname: UnscheduledPodsExporterGone, eval_time: 30m}

  - name: the replica was never deployed, and a node's exporter vanishes
    interval: 1m
    input_series:
      - {series: 'container_exporter_build_info{job="kubelet", instance="n1", node="n1"}', values: 1x4 stale}
      - {series: 'up{job="kubelet", instance="n1", node="n1"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: UnscheduledPodsExporterGone, eval_time: 30m}

  - name: scrapes stay incomplete
    interval: 1m
    input_series:
      - {series: 'container_scrape_error{instance="n1"}', values: 1x7 stale 1x6 0}
      - {series: 'container_scrape_error{instance="n2"}', values: 0x14 1 0}
    alert_rule_test:
      - alertname: ContainerScrapeIncomplete
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: An exporter's scrapes lack some series.
              subject: n1
              description: The exporter's log names the cause, and its remedy.
      - {alertname: ContainerScrapeIncomplete, eval_time: 16m}

  - name: the kubelet is scraped too, but like paths on two nodes are two containers
    interval: 1m
    input_series:
      - {series: 'container_memory_working_set_bytes{instance="n1", name="a", id="/kubepods/pod1/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}', values: 1x20}
      - {series: 'container_memory_working_set_bytes{instance="n1:10250", name="a", id="/kubepods/pod1/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}', values: 1x14 stale}
      - {series: 'container_memory_working_set_bytes{instance="n2", name="b", id="/kubepods/pod2/bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}', values: 1x20}
      - {series: 'container_memory_working_set_bytes{instance="n1", name="web", id="/default/web"}', values: 1x20}
      - {series: 'container_memory_working_set_bytes{instance="n2", name="web", id="/default/web"}', values: 1x20}
    alert_rule_test:
      - alertname: ContainerMetricsDuplicated
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Containers are scraped twice, so sums double."
              subject: 1 of them
              description: Stop scraping the kubelet's /metrics/cadvisor, or cAdvisor.
      - {alertname: ContainerMetricsDuplicated, eval_time: 15m}

  - name: no runtime names a node's containers, while another node has one stray cgroup
    interval: 1m
    input_series:
      - {series: 'container_exporter_nameless_cgroups{instance="n1"}', values: 4x15}
      - {series: 'container_exporter_nameless_cgroups{instance="n2"}', values: 1x15}
      - {series: 'container_health_state{instance="n2", name="web"}', values: -1x15}
      - {series: 'container_exporter_nameless_cgroups{instance="n3"}', values: 0x15}
    alert_rule_test:
      - {alertname: ContainersNameless, eval_time: 9m}
      - alertname: ContainersNameless
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1}
            exp_annotations:
              summary: No runtime names 4 of a node's containers, so no other alert covers them.
              subject: n1
              description: Run "container_exporter doctor" on the node. Most often the runtime's socket is not mounted, or is in an unusual place.
