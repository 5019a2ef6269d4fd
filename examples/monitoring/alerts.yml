groups:
  - name: stickyrack
    rules:
      - alert: StickyrackRebalanceStorm
        expr: max by (group) (sum without (cause) (increase(stickyrack_rebalances_total[15m]))) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} has kept rebalancing for longer than a deploy"
      - alert: StickyrackMemberTooSlow
        expr: increase(stickyrack_rebalances_total{cause=~"stalled|session_lapsed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.client_id }} of group {{ $labels.group }} overran a timeout: {{ $labels.cause }}"
      - alert: StickyrackPartitionsLost
        expr: increase(stickyrack_partitions_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.client_id }} of group {{ $labels.group }} lost partitions, so records were read again"
      - alert: StickyrackCommitsFailing
        expr: increase(stickyrack_commit_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Commits of {{ $labels.client_id }} in group {{ $labels.group }} keep failing"
      - alert: StickyrackRecordStuck
        expr: stickyrack_workers_oldest_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.client_id }} in group {{ $labels.group }} have had a record for ten minutes"
      - alert: StickyrackGroupHoldsNothing
        expr: sum by (group) (stickyrack_partitions_held) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No member of group {{ $labels.group }} holds a partition"
      - alert: StickyrackRemoteReads
        expr: sum by (group) (stickyrack_partitions_remote) / sum by (group) (stickyrack_partitions_held) > 0.25
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Over a quarter of group {{ $labels.group }}'s partitions have no replica in their reader's zone"
