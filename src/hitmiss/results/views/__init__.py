"""Building the views that every task has. A task builds its own on `task.TaskViews`."""
