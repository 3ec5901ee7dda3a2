# Prometheus alerts on what cgreap-health writes to MetricsFile.
groups:
  - name: cgreap
    rules:
      - alert: CgreapStuckJob
        expr: cgreap_stuck_jobs > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "An ended job on {{ $labels.instance }} has a task that survives SIGKILL; run cgreap why there"
      - alert: CgreapEscape
        expr: cgreap_escaped_processes > 0 and ignoring (kind) cgreap_check_status == 2
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A process on {{ $labels.instance }} is outside the limits of its job; run cgreap check there"
      - alert: CgreapLeak
        expr: cgreap_leaked_jobs > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Sweeps on {{ $labels.instance }} leave a job's cgroup behind; run cgreap why there"
      - alert: CgreapUnrecordedJobs
        expr: cgreap_unrecorded_jobs > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The plugin records no jobs on {{ $labels.instance }}, as after a Slurm upgrade; run cgreap doctor there"
      - alert: CgreapMemoryCgroupIds
        expr: sum without (state) (cgreap_memory_cgroups) > 32768
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has over half as many memory cgroups as the kernel has ids"
      - alert: CgreapShortOfMemory
        expr: cgreap_short_of_memory == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Jobs on {{ $labels.instance }} cannot get the memory that Slurm hands out; run cgreap why there"
      - alert: CgreapCannotCheck
        expr: cgreap_check_status == 3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "cgreap cannot check {{ $labels.instance }}; run cgreap doctor there"
      - alert: CgreapWrongSetting
        expr: cgreap_settings_valid == 0
        labels: {severity: warning}
        annotations:
          summary: "A wrong setting keeps cgreap from cleaning {{ $labels.instance }}; run cgreap doctor there"
      - alert: CgreapNotRunning
        expr: time() - cgreap_last_run_timestamp_seconds > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "cgreap-health has not run on {{ $labels.instance }} for half an hour"
