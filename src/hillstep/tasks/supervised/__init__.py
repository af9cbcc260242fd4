"""What tasks on labelled rows share. A task subclasses `task.SupervisedTask`; docs/architecture.md shows how."""
