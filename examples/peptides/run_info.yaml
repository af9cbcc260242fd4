defaults: [{task: peptides}, _self_]

# As it stands, this runs on made-up peptides. For your own:
#
# data:
#   file: peptides.csv
#   text_column: sequence
#   target_column: activity

autoresearch:
  patience: 6
