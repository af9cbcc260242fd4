defaults: [{task: command}, _self_]
task:
  name: sat
  description: >-
    Make solver.py faster on planted 3-SAT and on parity formulas. It reads DIMACS on standard input, prints its answer
    as in the SAT competition, and may use Python's standard library only. Every answer is checked.
command:
  editable: [solver.py]
  run: python3 bench.py training
  validation: python3 bench.py validation
  test: python3 bench.py "$(cat held_out.txt)"
  held_out: [held_out.txt]
  metric: cpu_seconds
  minimize: true
guards:
  answers: {metric: wrong, minimize: true, limit: 0}
