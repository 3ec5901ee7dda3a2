rule_files: [../../packaging/cgreap.rules.yml]
evaluation_interval: 5m
tests:
  - name: passing faults and mere warnings raise nothing
    interval: 5m
    input_series:
      - {series: 'cgreap_stuck_jobs{instance="a"}', values: 0 1 0x12}
      - {series: 'cgreap_leaked_jobs{instance="a"}', values: 0 1 1 0x12}
      - {series: 'cgreap_short_of_memory{instance="a"}', values: 0 1 1 0x12}
      - {series: 'cgreap_check_status{instance="a"}', values: 1x14}
      - {series: 'cgreap_escaped_processes{instance="a",kind="cgroup"}', values: 1x14}
      - {series: 'cgreap_last_run_timestamp_seconds{instance="a"}', values: 0+300x14}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}
  - name: each fault fires its alert
    interval: 5m
    input_series:
      - {series: 'cgreap_stuck_jobs{instance="a"}', values: 1x14}
      - {series: 'cgreap_leaked_jobs{instance="a"}', values: 1x14}
      - {series: 'cgreap_short_of_memory{instance="a"}', values: 1x14}
      - {series: 'cgreap_settings_valid{instance="a"}', values: 0x14}
      - {series: 'cgreap_unrecorded_jobs{instance="a"}', values: 1x14}
      - {series: 'cgreap_escaped_processes{instance="b",kind="device"}', values: 1x14}
      - {series: 'cgreap_check_status{instance="b"}', values: 2x14}
      - {series: 'cgreap_memory_cgroups{instance="a",state="live"}', values: 20000x14}
      - {series: 'cgreap_memory_cgroups{instance="a",state="dying"}', values: 20000x14}
      - {series: 'cgreap_check_status{instance="a"}', values: 3x14}
      - {series: 'cgreap_last_run_timestamp_seconds{instance="a"}', values: 0x14}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="CgreapStuckJob"}', value: 1}
          - {labels: '{alertname="CgreapEscape"}', value: 1}
          - {labels: '{alertname="CgreapLeak"}', value: 1}
          - {labels: '{alertname="CgreapUnrecordedJobs"}', value: 1}
          - {labels: '{alertname="CgreapMemoryCgroupIds"}', value: 1}
          - {labels: '{alertname="CgreapShortOfMemory"}', value: 1}
          - {labels: '{alertname="CgreapCannotCheck"}', value: 1}
          - {labels: '{alertname="CgreapWrongSetting"}', value: 1}
          - {labels: '{alertname="CgreapNotRunning"}', value: 1}
