defaults: [{task: command}, _self_]
task:
  name: durations
  description: >-
    Make duration.py read lengths of time as people write them (units in words, fractions, clocks, ISO 8601), while it
    still rejects text that is no duration. The parts of the score are the pass rates of each kind of case.
command:
  editable: [duration.py]
  run: python3 evaluate.py suites/wild.tsv
  test: python3 evaluate.py suites/held_out.tsv
  held_out: [suites/held_out.tsv]
  metric: pass_rate
  minimize: false
guards:
  core: {run: python3 evaluate.py suites/core.tsv, metric: pass_rate, minimize: false}
