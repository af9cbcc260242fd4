"""One iteration and what surrounds it: the verdict, stopping, the journal and the history. It knows no task."""
