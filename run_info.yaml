# The one file that you edit. As it stands it runs the demo: formation enthalpies that ship with pymatgen.
# Every key is explained in hillstep's docs/configuration.md, and can be overridden: `hillstep run model=ridge`.

# For your own data, uncomment these two blocks. A new task.name starts a new run.
#
# task:
#   name: Tc
#   description: Predict the Curie temperature of ferromagnets from the formula alone.
# data:
#   file: data/curie.csv         # one table, which hillstep splits
#   composition_column: composition
#   target_column: Tc
#   related: [data/oqmd.csv]     # optional: tables of other properties, to learn from first
#
# In place of data.file, your own splits:
#
#   dataset_dir: data/Tc
#   train_file: train.csv
#   validation_file: validation.csv
#   test_file: test.csv          # need not exist until the final test

# For GPT pretraining instead:
#
# defaults: [{task: gpt}, _self_]
# corpus:
#   file: data/stories.parquet

autoresearch:                    # when to stop; 0 means no limit
  max_iterations: 100
  patience: 20                   # trials without a keep
  validation_patience: 5         # keeps without a better validation score
